"""Files whose lines look like git's own output, read back from real commits."""

import io
import random
from itertools import pairwise

from kcojit.git.changes import read_changes
from kcojit.git.repository import Repository
from kcojit.history.lines import checksums_of, edited_checksums

LINES = [
    b"a",
    b"",
    b"\r",
    b"\x01",
    b"-",
    b"+",
    b"++ /dev/null",
    b"@@ -1 +1 @@",
    b"diff --git a/f b/f",
    b":1",
    b"\\",
]


def test_edits_counts_and_checksums_follow_any_text(repo):
    chance = random.Random(0)
    texts = [b"\n".join(chance.choices(LINES, k=chance.randrange(12))) for _ in range(30)]
    texts.insert(15, b"a line that makes the diff span several reads\n" * 15_000)
    ids = [repo.commit("Change", {"f": text}) for text in texts]

    changes = read_changes(Repository.discover(repo.path), [(id, None) for id in ids])

    for id, (old, new), (change,) in zip(ids, pairwise([b"", *texts]), changes, strict=True):
        lines = [line.rstrip(b"\n") for line in io.BytesIO(old)]
        for edit in reversed(change.edits):
            span = slice(edit.old_offset, edit.old_offset + len(edit.removed))
            lines[span] = [line.rstrip(b"\n") for line in edit.added]
        assert lines == [line.rstrip(b"\n") for line in io.BytesIO(new)]
        assert edited_checksums(checksums_of(old), change.edits) == checksums_of(new)
        assert change.line_counts() == tuple(
            map(int, repo.git("show", "--numstat", "--format=", id).split()[:2])
        )


def test_only_equal_lines_have_equal_checksums():
    lines = [b"f(x, a, b, y)", b"f(x, b, a, y)", b"", b"121", b"202", b"f(x, a, b, y)"]

    checksums = checksums_of(b"\n".join(lines))

    assert [checksums.index(checksum) for checksum in checksums] == [0, 1, 2, 3, 4, 0]
