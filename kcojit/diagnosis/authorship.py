"""Which commit of a branch made each of its changes.

Lines are matched by their text. This needs only patches, and works across merges, rebases and renames.
A line that a commit set back to the base's text is not in the branch's diff, so it is followed by its number.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kcojit.git.diffs import Changes, CommitDiff, Diff, Edit, FileDiffs, lines_of_edit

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

    changed = diff.changed_lines()
    for number, files in enumerate(steps):
        for path, file in files.items():
            for edit in file.edits:
                if _undoes_earlier_step(edit, number, path, writers):
                    last_path, lines = _follow(path, lines_of_edit(edit), steps[number + 1 :])
                    lines -= changed.get(last_path, set())
                    if lines:
                        changes[number].setdefault(last_path, set()).update(lines)
    return list(map(CommitLines, diff.commits, changes))


def _undoes_earlier_step(
    edit: Edit, number: int, path: str, writers: defaultdict[bytes, set[_Writer]]
) -> bool:
    """Return whether an edit adds a line that the branch removed earlier, or removes one that it added."""
    for text in _signed_texts(Edit(edit.new_offset, edit.added, edit.old_offset, edit.removed)):
        if any(writer.path == path and writer.number < number for writer in writers[text]):
            return True
    return False


def _follow(path: str, lines: set[int], steps: Sequence[FileDiffs]) -> tuple[str, set[int]]:
    """Return a file's path and the numbers of its `lines` after `steps`, without the lines that they edit."""
    for files in steps:
        for file in files.values():
            if file.old_path != path:
                continue
            path = file.path
            for edit in reversed(file.edits):
                end = edit.old_offset + len(edit.removed)
                shift = len(edit.added) - len(edit.removed)
                above = {line for line in lines if line <= edit.old_offset}
                lines = above | {line + shift for line in lines if line > end}
            break
    return path, lines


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
