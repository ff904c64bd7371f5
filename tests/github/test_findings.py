import gzip
import json
from pathlib import Path

import pytest

from fake_github import zipped
from support import source

PRICE = "def price(amount):\n    return amount\n"
REFUND = PRICE + "\n\ndef refund(amount):\n    return -amount\n"
GUARDED = "def first(items):\n    if not items:\n        return None\n    return items[0]\n"
UNGUARDED = "def first(items):\n    return items[0]\n"


def lcov(hits, shift=0):
    lines = "".join(f"DA:{line + shift},{count}\n" for line, count in hits.items())
    return f"SF:price.py\n{lines}end_of_record\n"


@pytest.fixture
def propose(project, repo):
    repo.commit("Add prices", {"price.py": PRICE})
    project.push("main")

    def run(**fields):
        repo.git("switch", "--quiet", "--create", "feature")
        return project.propose(
            repo.commit("Add refunds", {"price.py": REFUND, "tax.py": source(1500)}), **fields
        )

    return run


@pytest.fixture
def run_tests(project, repo, runner):
    """Run a test job that writes this report, and upload what it offers."""

    def run(pull, finished, report, **inputs):
        repo.write({"reports/lcov.info": report})
        event = {"pull_request": pull}
        step = runner.step(
            project, "pull_request", event, workspace=repo, run="true", coverage="*/*.info", **inputs
        )
        assert [upload["name"] for upload in step.uploads] == [step.outputs["artifact-name"]]
        step.upload(project, finished)

    return run


def test_a_fix_beyond_the_shallow_history_is_named_linked_and_annotated(project, repo, runner, score):
    repo.commit("Add lists", {"a,b.py": UNGUARDED})
    fix = repo.commit("Fix a crash on an empty list", {"a,b.py": GUARDED})
    for number in range(55):
        repo.git("commit", "--quiet", "--allow-empty", "--message", f"Step {number}")
    project.push("main")
    assert runner.step(project, "schedule").code == 0
    pull = project.propose(repo.commit("Simplify", {"a,b.py": UNGUARDED}))

    step = score(pull)

    (body,) = project.bodies(pull)
    assert f"/commit/{fix}) `Fix a crash on an empty list`" in body
    assert "L2-L3)" in body
    (annotation,) = step.annotations
    assert annotation.startswith("::warning file=a%2Cb.py,line=2,endLine=2,")
    result = json.loads(Path(step.outputs["result"]).read_text())
    assert (result["findings"][0]["commit"], result["would_comment"]) == (fix, True)


def test_a_draft_that_sets_kcojit_up_gets_a_comment(project, repo, score):
    pull = project.propose(
        repo.commit("Set up", {".github/workflows/a.yml": "uses: x/kcojit@v1"}), draft=True
    )

    score(pull)

    assert "Not scored" in project.bodies(pull)[0]


@pytest.mark.parametrize("fork", [None, "stranger"])
def test_late_coverage_updates_the_comment_until_the_next_push(
    project, repo, propose, score, answer, run_tests, fork
):
    pull = propose(fork=fork)

    def post_score():
        step = score(pull, token="read-only-token" if fork else "actions-token")
        if fork:
            run = project.finish_run(pull, "success", workflow=2)
            step.upload(project, run)
            answer(run)

    post_score()
    # As on GitHub, the tests run on a merge whose lines are not those of the head.
    repo.git("switch", "--quiet", "main")
    repo.commit("Import", {"price.py": "import os\n\n" + PRICE})
    repo.merge("feature")
    project.push("HEAD:refs/pull/1/merge")
    run = project.finish_run(pull, "success")
    run_tests(pull, run, lcov({1: 1, 2: 1, 5: 0, 6: 0}, shift=2))
    run_tests(pull, run, lcov({1: 1, 2: 0, 5: 1, 6: 0}, shift=2), record="always")

    answer(run)
    answer(run)
    post_score()

    (body,) = project.bodies(pull)
    assert "High risk" in body
    assert body.count("No test ran 1 of 2 changed lines") == 1
    assert "`refund` in `price.py`, line [6]" in body
    assert body.splitlines()[-1].startswith("<sub>kcojit scored")

    repo.git("switch", "--quiet", "--force", "feature")
    project.advance(pull, repo.commit("Go on", {"tax.py": source(1400)}))
    post_score()
    assert "No test ran" not in project.bodies(pull)[0]


def test_a_score_in_the_test_job_reads_the_coverage_and_a_fork_gets_it_posted(
    project, repo, propose, score, answer
):
    pull = propose(fork="stranger")
    repo.write({"lcov.info": lcov({5: 1, 6: 0})})

    step = score(pull, workspace=repo, coverage="lcov.info", token="read-only-token")
    run = project.finish_run(pull, "success")
    step.upload(project, run)
    answer(run)

    assert step.annotations[0].startswith("::notice file=price.py,line=6,endLine=6,")
    assert "`refund` in `price.py`, line [6]" in project.bodies(pull)[0]


def test_a_damaged_shard_or_a_failed_run_claims_nothing(project, propose, score, answer, run_tests):
    pull = propose()
    score(pull)
    failed = project.finish_run(pull, "failure")
    run_tests(pull, failed, lcov({6: 0}))
    passed = project.finish_run(pull, "success", workflow=2)
    run_tests(pull, passed, lcov({6: 0}))
    project.upload(passed, "kcojit-coverage-b", zipped({"a.kcojit-coverage": gzip.compress(b"[]")}))

    answer(failed)

    assert "is not one that kcojit wrote" in answer(passed)
    assert "No test ran" not in project.bodies(pull)[0]
