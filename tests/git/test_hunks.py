import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.git.diffs import DiffError, read_edits

texts = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"-- x\n", b"++ x\n", b"@@ -1 +1 @@\n", b"\\\r\n"]))


def applied(edits, old):
    new = list(old)
    for edit in reversed(edits):
        span = slice(edit.old_offset, edit.old_offset + len(edit.removed))
        assert new[span] == edit.removed
        new[span] = edit.added
    return new


@given(texts, texts, st.integers(0, 3))
def test_edits_turn_the_old_text_into_the_new(old, new, context):
    edits = read_edits(difflib.diff_bytes(difflib.unified_diff, old, new, n=context))

    assert applied(edits, old) == new
    assert all(new[edit.new_offset :][: len(edit.added)] == edit.added for edit in edits)


@pytest.mark.parametrize(
    "patch", [[b"@@ -1,2 +1 @@\n", b"-a\n"], [b"@@ -x @@\n"], [b"@@ -1 +1 @@\n", b"?\n"]]
)
def test_a_damaged_hunk_is_refused(patch):
    with pytest.raises(DiffError, match="damaged"):
        read_edits(patch)
