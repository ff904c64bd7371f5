from dataclasses import replace

import pytest

from kcojit.git.repository import Repository
from kcojit.github.api import WorkflowRun
from kcojit.github.client import GitHubError, TransientError
from kcojit.github.workflow_run import handle_workflow_run
from kcojit.risk.model_file import FILE_NAME, encode
from kcojit.risk.store import load_newest

from fake_github import Fault, Reply, shop, zipped
from fake_github.shop import ran, trace_artifact
from plain_traces import saved
from support import source


def lead(body):
    return next(line for line in body.splitlines() if line and not line.startswith("<!--"))


def test_the_comment_leads_with_the_changed_line(project, pull, red_run, answer):
    answer(red_run(pull))

    (body,) = project.bodies(pull)
    assert body.startswith("<!-- kcojit:diagnosis -->\n")
    link = f"{project.json['html_url']}/blob/{pull['head']['sha']}/cart.py#L7"
    assert f"[`discounted` in `cart.py`, line 7]({link})" in lead(body)
    assert "pytest tests/test_cart.py::test_discount\n" in body


def test_the_comment_names_the_commit_that_broke_the_test(project, repo, red_run, answer):
    repo.git("switch", "--quiet", "--create", "feature")
    guilty = repo.commit("Thank @team", {"cart.py": shop.BROKEN_CART})
    pull = project.propose(repo.commit("Add a note", {"cart.py": shop.BROKEN_CART + "# A note.\n"}))

    answer(red_run(pull))

    link = f"[`{guilty[:7]}`]({project.json['html_url']}/commit/{guilty})"
    assert f"Likeliest commit: {link} `Thank @team` (" in project.bodies(pull)[0]


def test_the_published_priors_break_a_tie(project, repo, trained, red_run, answer):
    model = load_newest(Repository.discover(trained.path)).model
    pull = project.propose(repo.commit("Add notes", {"notes.txt": "Hello\n"}))
    run = red_run(pull, zipped({"trace.json": saved({"t": ("failed", {"a.py": [1], "b.py": [1]})})}))

    def publish(content):
        (repo.path / FILE_NAME).write_bytes(content)
        project.push(f"{repo.commit('Publish')}:refs/kcojit/model")

    project.push("main:refs/kcojit/model-of-another-name")
    assert "the model" not in answer(run)

    publish(b"nonsense")
    assert "continuing without the model: the published model is damaged" in answer(run)
    assert "No clear suspect" in lead(project.bodies(pull)[0])

    publish(encode(replace(model, file_priors={"a.py": 0.1, "b.py": 0.9})))
    answer(run)
    assert "Likeliest cause:** [`<module>` in `b.py`" in lead(project.bodies(pull)[0])


def test_the_right_one_of_two_forks_called_main_is_found(project, pull, red_run, answer):
    head = pull["head"]["sha"]
    other, ours = (project.propose(head, branch="main", fork=owner) for owner in ("first", "second"))
    namesake = project.propose(head, branch="main", fork="second")  # The same owner's other repository.

    answer(red_run(ours))

    assert [len(project.bodies(each)) for each in (pull, other, ours, namesake)] == [0, 0, 1, 0]


def test_lines_and_links_are_those_of_the_tested_merge(project, repo, pull, red_run, answer):
    repo.git("switch", "--quiet", "main")
    repo.commit("Move the cart", {"cart.py": None, "basket.py": "# A basket.\n" + shop.CART})
    project.push("main")
    merge = repo.merge("feature")
    project.push(f"{merge}:refs/pull/1/merge")

    answer(red_run(pull, trace_artifact(path="basket.py", shift=1, commit=merge)))

    assert (
        f"`basket.py`, line 8]({project.json['html_url']}/blob/{merge}/basket.py#L8)"
        in project.bodies(pull)[0]
    )


def test_a_commit_that_cannot_be_compared_falls_back_on_the_pull_requests_diff(github, pull, red_run, answer):
    run = red_run(pull, trace_artifact(commit="f" * 40))
    assert answer(run) == "#1: diagnosis: the comment is written."

    github.faults.append(Fault("/compare/", Reply.error(422, "The diff is taking too long")))
    assert answer(run) == "#1: diagnosis: no change is needed."


def test_a_merge_queue_run_is_reported_on_its_pull_request(project, pull, red_run, answer):
    branch = f"gh-readonly-queue/main/pr-1-{'a' * 40}"
    answer(red_run(pull, event="push", head_branch=branch))
    assert project.bodies(pull) == []

    answer(red_run(pull, event="merge_group", head_branch=branch, head_sha="b" * 40))

    assert "failed in the merge queue" in project.bodies(pull)[0]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"head_sha": "0" * 40}, "no open pull request"),
        ({"head_branch": None}, "no open pull request"),
        ({"conclusion": "cancelled"}, "cancelled"),
        ({"conclusion": None}, "gets no diagnosis"),
        ({"conclusion": "success"}, "no change is needed"),
    ],
)
def test_other_runs_get_a_reason_and_no_comment(project, pull, red_run, answer, fields, reason):
    assert reason in answer(red_run(pull, **fields))
    assert project.bodies(pull) == []


def test_a_red_run_without_failing_traces_gets_a_reason_and_no_comment(project, pull, red_run, answer):
    assert "no usable trace" in answer(project.finish_run(pull))
    assert "no traced test failed" in answer(red_run(pull, trace_artifact(ran("test_total", "passed", 2))))
    assert project.bodies(pull) == []


def test_a_later_untraced_failure_replaces_the_old_ranking(project, pull, red_run, answer):
    answer(red_run(pull))
    answer(project.finish_run(pull))

    (body,) = project.bodies(pull)
    assert "no traced test did" in body
    assert "discounted" not in body


def test_each_workflow_has_a_section_until_all_are_green(project, pull, red_run, answer):
    answer(red_run(pull, workflow=1, name="Unit"))
    answer(red_run(pull, workflow=2, name="Slow"))
    assert project.bodies(pull)[0].count("Likeliest cause") == 2

    project.comments[1][0]["body"] = project.bodies(pull)[0].replace("\n", "\r\n")  # Saved from a browser.
    answer(project.finish_run(pull, "success", workflow=1, name="Unit"))
    answer(project.finish_run(pull, "success", workflow=3, name="Never red"))
    (body,) = project.bodies(pull)
    assert (body.count("Likeliest cause"), "Resolved" in body, "Never red" in body) == (1, False, False)

    answer(project.finish_run(pull, "success", workflow=2, name="Slow"))
    (body,) = project.bodies(pull)
    assert "Resolved" in lead(body)
    assert "Likeliest" not in body


def test_an_older_run_never_overwrites_a_newer(project, pull, red_run, answer):
    old, new = red_run(pull), red_run(pull)
    answer(new)
    before = project.bodies(pull)
    del project.runs[new["id"]]  # Only the comment remembers it now.

    answer(old)

    assert project.bodies(pull) == before


def test_a_red_attempt_heard_of_after_its_green_rerun_says_nothing(project, pull, red_run, answer):
    red = red_run(pull)
    answer(project.finish_run(pull, "success", id=red["id"], run_attempt=2))

    assert "supersedes this one" in answer(red)
    assert project.bodies(pull) == []


def test_a_green_push_run_does_not_resolve_the_red_pull_request_run(project, pull, red_run, answer):
    red = red_run(pull)
    answer(red)
    answer(project.finish_run(pull, "success", event="push"))
    assert "Resolved" not in project.bodies(pull)[0]

    answer(project.finish_run(pull, "success", id=red["id"], run_attempt=2))
    assert "Resolved" in project.bodies(pull)[0]


def test_shards_are_merged_and_each_jobs_newest_attempt_counts(project, pull, answer):
    run = project.finish_run(pull, run_attempt=2)
    for name, job, attempt, test in [
        ("a1", "a", 1, ran("test_flake", "failed", 2)),
        ("b1", "b", 1, ran("test_total", "passed", 2)),
        ("c", "c", 1, ran("test_replaced", "failed", 2)),
        ("a2", "a", 2, ran("test_other", "passed", 2)),
        ("c", "c", 1, ran("test_discount", "failed", 2, 6, 7)),
    ]:
        project.upload(run, f"kcojit-trace-{name}", trace_artifact(test, job=job, attempt=attempt))
    project.upload(run, "coverage", trace_artifact(ran("test_stranger", "failed", 2)))

    answer(run)

    assert "1 test failed and 2 passed" in project.bodies(pull)[0]


@pytest.mark.parametrize("lengths", [(7, 40), (40, 7)])
def test_a_job_may_abbreviate_the_commit(project, pull, answer, lengths):
    run = project.finish_run(pull)
    for job, length in zip("ab", lengths, strict=True):
        trace = trace_artifact(ran(f"test_{job}", "failed", 7), commit=pull["head"]["sha"][:length], job=job)
        project.upload(run, f"kcojit-trace-{job}", trace)

    answer(run)

    assert "2 tests failed" in project.bodies(pull)[0]


def test_jobs_that_tested_different_commits_still_get_a_comment(project, pull, red_run, answer):
    run = red_run(pull, trace_artifact(commit=pull["head"]["sha"], job="a"))
    project.upload(
        run, "kcojit-trace-b", trace_artifact(ran("test_x", "passed", 7), commit="c" * 40, job="b")
    )

    answer(run)

    assert "line 7]" in lead(project.bodies(pull)[0])


def test_a_failure_that_a_rerun_of_a_later_commit_fixed_is_not_diagnosed(project, pull, red_run, answer):
    run = red_run(pull, trace_artifact(commit="a" * 40, job="a"), run_attempt=2)
    fixed = trace_artifact(ran("test_discount", "passed", 7), commit="b" * 40, job="a", attempt=2)
    project.upload(run, "kcojit-trace-again", fixed)

    assert "no traced test failed" in answer(run)


def test_a_trace_without_a_commit_hides_no_other(project, pull, red_run, answer):
    run = red_run(pull, trace_artifact(commit=pull["head"]["sha"], job="python"))
    project.upload(run, "kcojit-trace-go", trace_artifact(ran("test_go", "failed", 2), path="a.go", job="go"))

    answer(run)

    assert "2 tests failed" in project.bodies(pull)[0]


def test_a_diff_of_any_kind_of_file_is_read(project, repo, red_run, answer):
    repo.commit("Add more", {"old.py": source(9), "gone.py": "x = 1\n", "blank.py": "a = 1\n\n"})
    project.push("main")
    odd = {"old.py": None, "new.py": source(9), "gone.py": None, "blank.py": "a = 2\n\n", "logo.png": b"\0"}
    pull = project.propose(repo.commit("Rework", odd | {"cart.py": shop.BROKEN_CART.rstrip()}))

    assert "continuing without" not in answer(red_run(pull))
    assert "`discounted` in `cart.py`, line 7" in lead(project.bodies(pull)[0])


def test_failures_of_the_base_branch_are_listed_apart_and_blame_nothing(project, pull, red_run, answer):
    old, new = ran("test_old", "failed", 2), ran("test_discount", "failed", 6, 7)
    red_run(None, trace_artifact(old))
    project.finish_run(None, "cancelled")
    red_run(project.propose(pull["head"]["sha"], branch="main", fork="stranger"), trace_artifact(new))

    answer(red_run(pull, trace_artifact(old, new)))
    ranking, _, apart = project.bodies(pull)[0].partition("Failing on the base branch too (1)")
    assert ("`total`" in ranking, "test_old" in ranking, "test_old" in apart) == (False, False, True)

    answer(red_run(pull, trace_artifact(old)))
    assert "Already failing on `main`" in lead(project.bodies(pull)[0])

    project.finish_run(None, "success")
    answer(red_run(pull, trace_artifact(old)))
    assert "`total`" in lead(project.bodies(pull)[0])


def test_flat_evidence_is_called_so(project, repo, red_run, answer):
    pull = project.propose(repo.commit("Add notes", {"notes.txt": "Hello\n"}))

    answer(red_run(pull, trace_artifact(ran("test_all", "failed", 2, 6))))

    assert "No clear suspect" in lead(project.bodies(pull)[0])


@pytest.mark.parametrize("status", [403, 404, 500])
def test_missing_context_still_yields_a_comment(github, project, pull, red_run, answer, status):
    red_run(None)
    run = red_run(pull)
    context = rf"/files|/compare|/contents|/git/|/runs/(?!{run['id']})\d+/artifacts"
    github.faults.append(Fault(context, Reply.error(status, "No"), times=99))

    assert "continuing without the diff" in answer(run)

    (body,) = project.bodies(pull)
    assert "`discounted` in `cart.py`" in lead(body)
    assert "The diff could not be read" in body


def test_a_transient_error_is_raised_before_the_last_attempt(github, project, pull, red_run, connect):
    github.faults.append(Fault("/files", Reply.error(502, "Bad Gateway")))

    with pytest.raises(TransientError):
        handle_workflow_run(
            connect(retry_budget=0), WorkflowRun.from_json(red_run(pull)), is_last_attempt=False
        )

    assert project.bodies(pull) == []


def test_a_token_that_may_not_comment_is_refused(pull, red_run, answer):
    with pytest.raises(GitHubError, match="permissions"):
        answer(red_run(pull), "read-only-token")
