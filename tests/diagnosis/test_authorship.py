from kcojit.diagnosis.authorship import attribute
from kcojit.git.diffs import CommitDiff, Diff, Edit, FileDiff


def adds(above, *lines):
    return Edit(0, [], above, [line.encode() for line in lines])


def files(edits):
    return {path: FileDiff(path, path, each) for path, each in edits.items()}


def lines_by_commit(whole, commits, uncommitted=None):
    diffs = [CommitDiff("id", "Subject", files(commit)) for commit in commits]
    return [lines for _, lines in attribute(Diff(files(whole), "the diff", diffs, files(uncommitted or {})))]


def test_a_line_belongs_to_the_last_commit_that_wrote_it_under_any_name():
    commits = [{"old.py": [adds(0, "a", "b")]}, {"old.py": [adds(1, "c")]}, {"new.py": []}]

    found = lines_by_commit({"new.py": [adds(9, "a", "c", "merged")]}, commits)

    assert found == [{"new.py": {10}}, {"new.py": {11}}, {}]


def test_a_common_line_goes_with_its_surroundings():
    first, second = adds(0, "def f():", "  pass"), adds(5, "def g():", "  pass")

    found = lines_by_commit({"a.py": [first, second]}, [{"a.py": [first]}, {"a.py": [second]}])

    assert found == [{"a.py": {1, 2}}, {"a.py": {6, 7}}]


def test_a_deletion_belongs_to_the_commit_that_made_it():
    deletion = Edit(3, [b"check()"], 3, [])

    assert lines_by_commit({"a.py": [deletion]}, [{"a.py": [deletion]}, {}]) == [{"a.py": {3, 4}}, {}]


def test_an_uncommitted_line_belongs_to_no_commit():
    committed, uncommitted = adds(0, "def f():", "  pass"), adds(5, "def g():", "  pass")

    found = lines_by_commit(
        {"a.py": [committed, uncommitted]}, [{"a.py": [committed]}], {"a.py": [uncommitted]}
    )

    assert found == [{"a.py": {1, 2}}]


def test_a_line_that_was_set_back_belongs_to_the_commit_that_did_so():
    header = adds(0, "# A note.")
    commits = [
        {"a.py": [Edit(4, [b"old()"], 4, [b"new()"])]},
        {"a.py": [Edit(4, [b"new()"], 4, [b"old()"])]},
        {"a.py": [header]},
    ]

    assert lines_by_commit({"a.py": [header]}, commits) == [{}, {"a.py": {6}}, {"a.py": {1}}]
