import pytest

from kcojit.git.commits import Commit
from kcojit.github.tracker import BugReports


@pytest.fixture
def reported_at(project, connect):
    def ask(message, labels=()):
        bugs = BugReports(connect().api.closed_issues(), "team/shop", labels)
        return bugs.reported_at(Commit("0" * 40, (), 0, "dev1", message))

    return ask


def test_what_closes_a_bug(project, reported_at):
    project.close_issue(1, "bug", created=100)
    project.close_issue(2, "bug", created=50)
    project.close_issue(3, "enhancement")
    project.close_issue(10, body="Resolves #1", pull_request={"merged_at": None})
    project.close_issue(11, body="<!-- Say 'Fixes #1' -->", pull_request={"merged_at": None})
    project.close_issue(12, "bugfix", body=None, created=70, pull_request={"merged_at": None})
    expected = {
        "Round up\n\nCloses: #1": 100,
        "Round up, fixes Team/Shop#1 and closes GH-2": 50,
        "Resolved https://example.invalid/team/shop/issues/1": 100,
        "Round up (#10)": 100,
        "Merge pull request #10 from team/rounding": 100,
        "Round up (#12)": 70,
        "Round up (#11)": None,
        "Prepare for the rounding bug (#1)": None,
        "See #1": None,
        "Closes #3": None,
        "Closes #111": None,
        "Closes other/project#1": None,
    }

    assert {message: reported_at(message) for message in expected} == expected


def test_what_is_a_bug(project, reported_at):
    bugs, others = (
        ["Bug", "type: bug", "kind/bug", "C-bug", "🐛 bug", "regression"],
        ["not a bug", "debugger", "docs-bug"],
    )
    for number, label in enumerate(bugs + others, 1):
        project.close_issue(number, label)
    project.close_issue(20, type={"name": "Bug"})
    project.close_issue(21, "bug", state_reason="not_planned")

    def found(labels=()):
        return [number for number in (*range(1, 10), 20, 21) if reported_at(f"Closes #{number}", labels)]

    assert found() == [1, 2, 3, 4, 5, 6, 20]
    assert found(["Debugger"]) == [8]
