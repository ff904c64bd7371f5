"""SZZ: from a fix back to the commit that caused it."""

import math
import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import Commit
from kcojit.git.objects import Files
from kcojit.git.repository import Repository
from kcojit.history.evidence import Evidence
from kcojit.history.indentation import lines_in_other_blocks
from kcojit.history.lines import NOBODY
from kcojit.history.messages import blamed_hashes, is_chore
from kcojit.history.moves import find_moves
from kcojit.history.origins import Tree

# Fitted to the causes that the developers of git, iproute2, libuv and redis named in their own fixes.
_SHARE, _CLOSENESS, _DISTANCE = 2.0, 0.8, 0.28


def cosmetic_commits(repository: Repository, tips: Iterable[str]) -> set[str]:
    """Those listed in the `.git-blame-ignore-revs` of any tip."""
    listings = [repository.ask("cat-file", "blob", f"{tip}:.git-blame-ignore-revs") or "" for tip in tips]
    lines = [line.partition("#")[0] for listing in listings for line in listing.lower().splitlines()]
    return {id for line in lines for id in re.findall("[0-9a-f]{40,64}", line)}


class Causes:
    """Finds causes among `commits`, which come parents first, and names them by their index."""

    def __init__(self, repository: Repository, files: Files, commits: Sequence[Commit], start: int) -> None:
        """Lines are followed from the index `start` on."""
        self._repository = repository
        self._commits = commits
        self._files = files
        self._ids = sorted((commit.id, index) for index, commit in enumerate(commits))
        self._depths: dict[str, int] = {}
        for commit in commits:
            self._depths[commit.id] = 1 + max((self._depths[parent] for parent in commit.parents), default=0)
        # Unknown writers are taken to be as recent as they can be, so that no known one wins by default.
        self._unknown_depth = max((self._depths[commit.id] for commit in commits[:start]), default=0)

    def of(
        self,
        fix: int,
        tree: Tree,
        changes: Sequence[FileChange],
        *,
        hints: bool = True,
        reported_at: int | None = None,
    ) -> list[int]:
        """The commits that the fix names, else its best candidate from before the bug was reported."""
        if hints and (named := self._named_by(fix)):
            return named
        if hints and reported_at is None and is_chore(self._commits[fix].message):
            return []
        if (commit := self._commits[fix]).is_merge:
            (changes,) = read_changes(self._repository, [(commit.id, commit.parents[0])])
        for candidate in self._candidates(commit, tree, changes):
            if candidate == NOBODY:
                break
            if reported_at is None or self._commits[candidate].time <= reported_at:
                return [candidate]
        return []

    def _named_by(self, fix: int) -> list[int]:
        """The earlier commits that the message itself blames."""
        named = []
        for prefix in blamed_hashes(self._commits[fix].message):
            start = bisect_left(self._ids, (prefix,))
            matches = [index for id, index in self._ids[start : start + 2] if id.startswith(prefix)]
            if len(matches) == 1 and matches[0] < fix:
                named += matches
        return sorted(set(named), reverse=True)

    def _evidence(self, tree: Tree, changes: Sequence[FileChange]) -> list[tuple["array[int]", Evidence]]:
        """Return the origins and the evidence of each source file that a fix edits."""
        changes = [change for change in changes if change.old_path in tree or not change.old_blob]
        moved_out: defaultdict[int, set[int]] = defaultdict(set)
        moved_in: defaultdict[int, set[int]] = defaultdict(set)
        for old, new in find_moves(changes):
            moved_out[old.change].add(old.offset)
            moved_in[new.change].add(new.offset)
        found = []
        for index, change in enumerate(changes):
            if change.old_blob and change.edits and (text := self._files.text(change.old_blob)):
                evidence = Evidence(
                    change.old_path,
                    text,
                    change.edits,
                    moved_out=moved_out[index],
                    moved_in=moved_in[index],
                    in_other_blocks=[line.old_offset for line in lines_in_other_blocks(change, self._files)],
                )
                found.append((tree[change.old_path].origins, evidence))
        return found

    def _candidates(self, fix: Commit, tree: Tree, changes: Sequence[FileChange]) -> list[int]:
        """Who wrote the code that a fix rewrites or, if it only inserts, the code around it; best first."""
        evidence = self._evidence(tree, changes)
        support: defaultdict[int, float] = defaultdict(float)
        if rewritten := [origins[offset] for origins, clues in evidence for offset in clues.rewritten()]:
            for writer in rewritten:
                support[writer] += _SHARE / len(rewritten)
        else:
            for origins, clues in evidence:
                for offset, closeness in clues.nearby():
                    support[origins[offset]] += closeness
            support.update({writer: _CLOSENESS * math.log1p(total) for writer, total in support.items()})

        def plausibility(writer: int) -> tuple[float, str]:
            # Distance is counted in generations of commits, which no clock can get wrong.
            id = "" if writer == NOBODY else self._commits[writer].id
            distance = self._depths[fix.id] - self._depths.get(id, self._unknown_depth)
            return support[writer] - _DISTANCE * math.log(max(distance, 1)), id

        return sorted(support, key=plausibility, reverse=True)
