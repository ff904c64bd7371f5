"""Which commit of a branch made each of its changes.

Lines are matched by their text. This needs only patches, and works across merges, rebases and renames.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from kcojit.git.diffs import Changes, CommitDiff, Diff, Edit, lines_of_edit

MAX_COMMITS = 50  # A longer branch would take too long to read, so none of its commits is named.


class CommitLines(NamedTuple):
    """A commit, and the lines of the tested source that it changed last."""

    commit: CommitDiff
    lines: Changes


class _Writer(NamedTuple):
    number: int  # The commit's position in the branch.
    path: str


def attribute(diff: Diff) -> list[CommitLines]:
    """Divide the changed lines among the diff's commits. Lines that are not committed belong to none.

    If several commits wrote the same text, the one that wrote most of the edit gets it, and then the newest.
    """
    if not diff.commits:
        return []
    steps = [commit.files for commit in diff.commits] + [diff.uncommitted]
    writers: defaultdict[bytes, set[_Writer]] = defaultdict(set)
    for number, files in enumerate(steps):
        for path, file in files.items():
            for edit in file.edits:
                for text in _signed_texts(edit):
                    writers[text].add(_Writer(number, path))

    changes: list[Changes] = [{} for _ in steps]
    for path, file in diff.files.items():
        if file.new_path is None:
            continue
        for edit in file.edits:
            for line, writer in _writers_of(edit, path, writers).items():
                changes[writer.number].setdefault(path, set()).add(line)
    return list(map(CommitLines, diff.commits, changes))


def _writers_of(edit: Edit, path: str, writers: defaultdict[bytes, set[_Writer]]) -> dict[int, _Writer]:
    """Return the writer of each line of an edit, by line number."""
    texts = _signed_texts(edit)
    lines_written: Counter[_Writer] = Counter()
    for text in set(texts):
        lines_written.update(writers[text])

    def strength(writer: _Writer) -> tuple[bool, int, int]:
        return writer.path == path, lines_written[writer], writer.number

    found = {}
    for index, line in enumerate(sorted(lines_of_edit(edit))):
        candidates = writers[texts[index]] if edit.added else set(lines_written)
        if candidates:
            found[line] = max(candidates, key=strength)
    return found


def _signed_texts(edit: Edit) -> list[bytes]:
    added = [b"+" + line.rstrip() for line in edit.added]
    removed = [b"-" + line.rstrip() for line in edit.removed]
    return added + removed
