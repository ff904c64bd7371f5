"""Which commit of a branch made each of its changes.

Lines are matched by their text, so the answer survives merges, rebases and renames, and needs only patches.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kcojit.git.diffs import Changes, Edit

MAX_COMMITS = 50  # A longer branch would take too long to read, so none of its commits is named.

Edits = Mapping[str, Sequence[Edit]]  # By path.


class CommitChanges(NamedTuple):
    """A commit, and those of the branch's changes that it made last."""

    id: str
    subject: str
    changes: Changes  # Numbered as in the tested source.
    risk: float | None = None  # The chance that it hides a defect, where it was scored.


def attribute(whole: Edits, commits: Sequence[Edits]) -> list[Changes]:
    """Divide the lines of `whole` among `commits`, which come oldest first.

    Of those that wrote the same text, the one wins that wrote most of its surroundings, then the newest.
    """
    writers: defaultdict[bytes, set[tuple[int, str]]] = defaultdict(set)
    for number, files in enumerate(commits):
        for path, edits in files.items():
            for text in {text for edit in edits for text in _texts(edit)}:
                writers[text].add((number, path))

    shares: list[Changes] = [{} for _ in commits]
    for path, edits in whole.items():
        for edit in edits:
            texts = _texts(edit)
            support = Counter(writer for text in set(texts) for writer in writers[text])
            rank = {writer: (writer[1] == path, count, writer[0]) for writer, count in support.items()}
            above = edit.new_offset
            lines = {line: writers[text] for line, text in enumerate(texts[: len(edit.added)], above + 1)}
            # As everywhere, a plain deletion marks the line on each side.
            lines = lines or {line: set(support) for line in (above, above + 1)}
            for line, candidates in lines.items():
                if candidates:
                    shares[max(candidates, key=rank.__getitem__)[0]].setdefault(path, set()).add(line)
    return shares


def _texts(edit: Edit) -> list[bytes]:
    return [*(b"+" + line.rstrip() for line in edit.added), *(b"-" + line.rstrip() for line in edit.removed)]
