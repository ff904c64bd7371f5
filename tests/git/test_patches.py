import difflib
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.git import diffs
from kcojit.git.diffs import DiffError, lines_of_patch, parse_diff

from support import source

OLD = source(9) + "-- looks like a header\n"
NEW = source(9).replace("value_1 = 1\n", "").replace("= 6", "= 60") + "++ and so does this"
CHANGED = {1, 2, 6, 9}  # Around the deletion, the edit, and the last line.


@pytest.mark.parametrize("options", [[], ["-U0"], ["--no-prefix"], ["--stat", "--patch", "--binary"]])
@pytest.mark.parametrize("saved", [bytes, lambda diff: b"\xef\xbb\xbf" + diff.replace(b"\n", b"\r\n")])
def test_gits_diff(repo, options, saved):
    names = ["src/plain.py", "b/in b.py", 'caf\xe9 "x".py']
    repo.commit("Start", {**dict.fromkeys(names, OLD), "gone.py": "x\n", "image": b"\0a"})
    repo.commit(
        "Edit", {**dict.fromkeys(names, NEW), "gone.py": None, "image": b"\0b", "empty": "", "new": "y\n"}
    )
    diff = subprocess.check_output(["git", "diff", *options, "HEAD~", "HEAD"], cwd=repo.path)

    assert parse_diff(saved(diff), names) == {**dict.fromkeys(names, CHANGED), "new": {1}}


@pytest.mark.parametrize("arguments", [["-ru", "old", "new"], ["-u", "old/src/x.py", "./new/src/x.py"]])
def test_plain_diff(repo, arguments):
    repo.write({"old/src/x.py": OLD, "new/src/x.py": NEW})
    diff = subprocess.run(["diff", *arguments], cwd=repo.path, capture_output=True).stdout

    assert parse_diff(diff, {"src/x.py"}) == {"src/x.py": CHANGED}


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

    assert parse_diff(diff, {"x"}) == ({"x": expected - {0}} if old != new else {})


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
        assert all(line > 0 for lines in parse_diff(b"".join(pieces), ()).values() for line in lines)


def test_githubs_bare_patch():
    assert lines_of_patch(b"@@ -1,3 +1,3 @@ def f():\n-a\n b\n c\n+d") == {1, 3}


def test_an_empty_diff_changes_nothing():
    assert parse_diff(b"\n", ()) == {}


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
