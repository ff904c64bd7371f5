import difflib
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.git import diffs
from kcojit.git.diffs import Diff, DiffError, Edit, FileDiff, parse_diff, read_edits

from support import source

OLD = source(9) + "-- looks like a header\n"
NEW = source(9).replace("value_1 = 1\n", "").replace("= 6", "= 60") + "++ and so does this"
CHANGED = {1, 2, 6, 9}  # Around the deletion, the edit, and the last line.


def changed_lines(content, known):
    return Diff(parse_diff(content, known), "").changed_lines()


@pytest.mark.parametrize("options", [[], ["--no-prefix"], ["--binary"]])
def test_every_kind_of_change_is_kept(repo, options):
    repo.commit(
        "Start", {"a/gone.py": "x\n", "an image": b"\0a", "old name": OLD, "run": "r\n", "link": "l\n"}
    )
    repo.write(
        {"a/gone.py": None, "an image": b"\0b", "old name": None, "n\xe9w": OLD, "b/empty": "", "link": None}
    )
    (repo.path / "run").chmod(0o755)
    (repo.path / "link").symlink_to("run")
    repo.commit("Edit")
    diff = subprocess.check_output(["git", "diff", *options, "HEAD~", "HEAD"], cwd=repo.path)

    assert parse_diff(diff, ()) == {
        "a/gone.py": FileDiff("a/gone.py", None, [Edit(0, [b"x\n"], 0, [])]),
        "an image": FileDiff("an image", "an image", [], is_binary=True),
        "n\xe9w": FileDiff("old name", "n\xe9w", []),
        "b/empty": FileDiff(None, "b/empty", []),
        "run": FileDiff("run", "run", []),
        "link": FileDiff("link", "link", [Edit(0, [b"l\n"], 0, []), Edit(0, [], 0, [b"run\n"])]),
    }


@pytest.mark.parametrize("options", [[], ["-U0"], ["--no-prefix"], ["--stat", "--patch", "--binary"]])
@pytest.mark.parametrize("saved", [bytes, lambda diff: b"\xef\xbb\xbf" + diff.replace(b"\n", b"\r\n")])
def test_gits_diff(repo, options, saved):
    names = ["src/plain.py", "b/in b.py", 'caf\xe9 "x".py']
    repo.commit("Start", {**dict.fromkeys(names, OLD), "gone.py": "x\n", "image": b"\0a"})
    repo.commit(
        "Edit", {**dict.fromkeys(names, NEW), "gone.py": None, "image": b"\0b", "empty": "", "new": "y\n"}
    )
    diff = subprocess.check_output(["git", "diff", *options, "HEAD~", "HEAD"], cwd=repo.path)

    assert changed_lines(saved(diff), names) == {**dict.fromkeys(names, CHANGED), "new": {1}}


@pytest.mark.parametrize("arguments", [["-ru", "old", "new"], ["-u", "old/src/x.py", "./new/src/x.py"]])
def test_plain_diff(repo, arguments):
    repo.write({"old/src/x.py": OLD, "new/src/x.py": NEW})
    diff = subprocess.run(["diff", *arguments], cwd=repo.path, capture_output=True).stdout

    assert changed_lines(diff, {"src/x.py"}) == {"src/x.py": CHANGED}


LINES = st.lists(
    st.sampled_from(["a\n", "\n", "-- a/x\n", "++ b/y\n", "@@ -1 +1 @@\n", "\\ z\n"]), max_size=9
)


@given(LINES, LINES, st.integers(0, 3))
def test_any_edit_is_found_whatever_its_lines_look_like(old, new, context):
    expected = set()
    for kind, _, _, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            expected.update(range(start + 1, end + 1) or (start, start + 1))
    diff = "".join(difflib.unified_diff(old, new, "a/x", "b/x", n=context)).encode()

    assert changed_lines(diff, {"x"}) == ({"x": expected - {0}} if old != new else {})


PIECES = [
    b"--- a/x\n",
    b"+++ b/x\n",
    b'+++ "\\',
    b"+++ ",
    b"@@ -0,0 +0 @@\n",
    b"@@ -1 +1 @@\n",
    b"+",
    b"-",
    b"\n",
]


@given(st.lists(st.sampled_from(PIECES)))
def test_any_jumble_is_read_or_refused(pieces):
    with suppress(DiffError):
        assert all(line > 0 for lines in changed_lines(b"".join(pieces), ()).values() for line in lines)


def test_githubs_bare_patch():
    edits = read_edits(b"@@ -1,3 +1,3 @@ def f():\n-a\n b\n c\n+d".splitlines())

    assert Diff({"x": FileDiff("x", "x", edits)}, "").changed_lines() == {"x": {1, 3}}


def test_an_empty_diff_changes_nothing():
    assert changed_lines(b"\n", ()) == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"hello\n", "not a unified diff"),
        (b"diff old/x new/x\n1c1\n< a\n---\n> b\n", "not a unified diff"),
        ("--- a/x\n+++ b/x\n".encode("utf-16"), "UTF-8"),
        (b"@@ -1 +1 @@\n-a\n+b\n", "names no file"),
        (b"--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n-a\n", "cut short"),
        (b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n    return [-1-]{+2+}\n", "word-diff"),
        (b"diff --cc x\n@@@ -1 -1 +1 @@@\n", "combined"),
        (b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n" * 2, "changes x twice"),
        (b" " * 101, "over"),
        (b"\n" * 21, "over"),
    ],
)
def test_anything_else_is_refused(monkeypatch, content, cause):
    monkeypatch.setattr(diffs, "MAX_BYTES", 100)
    monkeypatch.setattr(diffs, "MAX_LINES", 20)

    with pytest.raises(DiffError, match=cause):
        parse_diff(content, ())
