"""The comment for a run whose artifact holds experiments."""

import json

import pytest

from kcojit.traces import FORMAT_KEY, FORMAT_VERSION

from fake_github import zipped
from fake_github.shop import ran, trace_artifact

TEST = "tests/test_cart.py::test_discount"
CONFIRMED = "**Undoing the change to `discounted` makes 1 of 1 failing test pass.**"
STRANGER = "e" * 40


@pytest.fixture
def comment(project, pull, red_run, answer):
    """The comment for a record that confirms line 7 of `path`. Other keywords replace the record's fields."""
    base = pull["base"]["sha"]

    def post(path="cart.py", run_fields=None, **fields):
        record = {
            "type": "experiments",
            "base": base,
            "base_name": "main",
            "tests": [TEST],
            "hunks": [{"path": path, "function": "discounted", "first": 7, "last": 7}],
            "commits": [{"id": pull["head"]["sha"], "parent": base}],
            "reruns": [{"state": {}, "failed": [0]}, {"state": {"undone": [0]}, "passed": [0]}] * 4,
        }
        lines = [{FORMAT_KEY: FORMAT_VERSION}, record | fields, {"type": "end"}]
        run = red_run(pull, **(run_fields or {}))
        text = "".join(json.dumps(line) + "\n" for line in lines)
        project.upload(run, "kcojit-trace-experiments", zipped({"experiments.jsonl": text}))
        answer(run)
        return project.bodies(pull)[0]

    return post


def test_the_comment_opens_with_the_verdict_and_keeps_the_ranked_files(comment):
    body = comment()

    assert body.splitlines()[2].startswith(f"❌ {CONFIRMED}<br>Either")
    assert "[`cart.py`]" in body.partition("Suspect files, by the ranking")[2]
    assert "fork" not in body


@pytest.mark.parametrize(
    "fields", [{"path": "tests/test_cart.py"}, {"commits": [{"id": STRANGER, "parent": "d" * 40}]}]
)
def test_a_verdict_on_what_is_not_the_pull_requests_gives_way_to_the_ranking(comment, fields):
    body = comment(**fields)

    assert ("Undoing" in body, "Likeliest cause" in body, "were ignored" in body) == (False, True, True)


def test_the_comment_names_a_forgotten_caller_as_text(comment):
    uses = [["cart.py", "total", 2, "net", "removed"], ["<b>.py", "f", 10**7, "@all", "signature"]]

    body = comment(stale_uses=uses)

    assert "`cart.py:2` still uses `net`, a name that the change removes." in body
    assert "`<b>.py:10000000` still calls `@all`, whose parameters have changed." in body


def test_a_commit_of_the_pull_request_is_no_base(pull, comment):
    assert "were ignored" in comment(base=pull["head"]["sha"])


def test_a_queue_that_rewrites_the_commits_keeps_the_verdict_but_names_no_commit(comment):
    queued = {"event": "merge_group", "head_branch": f"gh-readonly-queue/main/pr-1-{'a' * 40}"}

    body = comment(run_fields=queued, commits=[{"id": STRANGER, "parent": "d" * 40}])

    assert (CONFIRMED in body, STRANGER[:7] in body) == (True, False)


def test_the_bases_own_run_excuses_only_what_no_experiment_blames(red_run, comment):
    red_run(None, trace_artifact(ran("test_discount", "failed", 2)))

    assert CONFIRMED in comment()
    assert "Already failing on `main`" in comment(reruns=[{"state": {}, "failed": [0]}])
