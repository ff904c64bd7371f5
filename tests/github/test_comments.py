import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kcojit.github.client import TransientError
from kcojit.github.comments import Posted

from fake_github import Fault, Reply

MARKER = "<!-- kcojit:risk -->"


def saying(words):
    return lambda present: f"{MARKER}\n{words}"


def test_our_comment_is_found_on_a_later_page_past_a_pasted_marker(github, project, pull, connect):
    pasted = project.comment(pull, f"{MARKER} I quote the bot", "dev2")
    for _ in range(128):
        project.comment(pull, "Looks good", "dev2")
    ours = project.comment(pull, f"{MARKER}\nold", "github-actions[bot]")

    assert connect().upsert(1, MARKER, saying("new")) is Posted.WRITTEN

    assert (ours["body"], pasted["body"]) == (f"{MARKER}\nnew", f"{MARKER} I quote the bot")
    assert (github.count("PATCH"), github.count("POST")) == (1, 0)


def test_the_same_words_are_not_written_again(github, pull, connect):
    connect().upsert(1, MARKER, saying("once"))

    assert connect().upsert(1, MARKER, saying("once")) is Posted.UNCHANGED
    assert github.count("POST|PATCH") == 1


@pytest.mark.parametrize("after_effect", [True, False])
@pytest.mark.parametrize("reply", [None, Reply.error(502, "Bad Gateway")])
def test_a_retried_post_leaves_one_comment(github, project, pull, connect, reply, after_effect):
    github.faults.append(Fault("POST", reply, after_effect=after_effect))

    assert connect().upsert(1, MARKER, saying("hello")) is Posted.WRITTEN

    assert project.bodies(pull) == [f"{MARKER}\nhello"]
    assert github.count("POST") == (1 if after_effect else 2)


def test_a_job_queue_can_retry_a_lost_post(github, project, pull, connect):
    github.faults.append(Fault("POST", after_effect=True))
    with pytest.raises(TransientError):
        connect(retry_budget=0).upsert(1, MARKER, saying("hello"))

    connect(retry_budget=0).upsert(1, MARKER, saying("hello"))

    assert len(project.bodies(pull)) == 1


def test_a_lagging_listing_brings_no_second_post(github, project, pull, connect):
    github.faults.append(Fault("GET .*/comments", Reply(200, []), times=2))

    connect().upsert(1, MARKER, saying("hello"))

    assert len(project.bodies(pull)) == 1


@pytest.mark.parametrize(
    ("first", "second"), [("actions-token", "app-token"), ("app-token", "actions-token")]
)
def test_of_action_and_app_the_second_stays_quiet(github, project, pull, connect, first, second):
    connect(first).upsert(1, MARKER, saying("first"))

    assert connect(second).upsert(1, MARKER, saying("second")) is Posted.LEFT_TO_OTHER

    assert project.bodies(pull) == [f"{MARKER}\nfirst"]
    assert github.count("POST|PATCH|DELETE") == 1


@pytest.mark.parametrize("other_token", ["actions-token", "app-token"])
def test_writers_who_both_saw_no_comment_end_with_one(github, project, pull, connect, other_token):
    both_have_read = threading.Barrier(2, timeout=60)

    def revise(present):
        if present is None:
            both_have_read.wait()
        return f"{MARKER}\nhello"

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda token: connect(token).upsert(1, MARKER, revise), ["actions-token", other_token]))

    assert (github.count("POST"), len(project.bodies(pull))) == (2, 1)


def test_a_write_that_another_writer_undoes_is_made_again(project, pull, connect):
    comment = project.comment(pull, MARKER, "github-actions[bot]")
    seen = []

    def add_ours(present):
        seen.append(present)
        return present if "ours" in present else f"{present} ours"

    commenter = connect()
    update = commenter.api.update_comment

    def update_then_lose(id, body):
        update(id, body)
        if len(seen) == 1:
            comment["body"] = f"{MARKER} theirs"

    commenter.api.update_comment = update_then_lose
    commenter.upsert(1, MARKER, add_ours)

    assert comment["body"] == f"{MARKER} theirs ours"


def test_a_comment_deleted_meanwhile_is_posted_anew(project, pull, connect):
    project.comment(pull, MARKER, "github-actions[bot]")

    def revise(present):
        if present == MARKER:
            project.comments[1].clear()
        return f"{MARKER}\nnew"

    connect().upsert(1, MARKER, revise)

    assert project.bodies(pull) == [f"{MARKER}\nnew"]
