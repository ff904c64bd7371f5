"""The origin of every source line on every branch, kept up in one forward pass instead of by blame."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from kcojit.git.blobs import Files
from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import Commit
from kcojit.git.repository import Repository
from kcojit.history.indentation import lines_in_other_blocks
from kcojit.history.lines import (
    NOBODY,
    Version,
    carry,
    checksums_of,
    clean_origins,
    edited_checksums,
    resolved_origins,
)
from kcojit.history.moves import find_moves

Tree = dict[str, Version]


class LineOrigins:
    """Takes `commits` in order. A tree lives only until its last child has been taken.

    Lines that were written before `commits` begin are nobody's.
    """

    def __init__(
        self,
        repository: Repository,
        files: Files,
        commits: Sequence[Commit],
        is_source: Callable[[str], bool],
    ) -> None:
        self._files = files
        self._is_source = is_source
        self._children_left = Counter(parent for commit in commits for parent in commit.parents)
        self._trees: dict[str, Tree] = {}
        self._renames = lru_cache(maxsize=8)(partial(_renames, repository))

    def tree_before(self, commit: Commit) -> Tree:
        return self._trees.get(commit.parents[0], {}) if commit.parents else {}

    def advance(self, commit: Commit, index: int, changes: Sequence[FileChange], *, cosmetic: bool) -> None:
        """Take a commit, with its changes from its first parent. Those of a merge need no edits."""
        before, writer = self.tree_before(commit), NOBODY if cosmetic else index
        versions = {
            change.path: self._merged(commit, change.path, change.blob, writer, cosmetic)
            if commit.is_merge
            else self._edited(before, change, writer, cosmetic)
            for change in changes
            if change.blob and self._is_source(change.path)
        }
        if not commit.is_merge:
            self._follow_moves(before, changes, versions)
        tree = self._inherit(commit)
        for change in changes:
            tree.pop(change.old_path, None)
        tree.update((path, version) for path, version in versions.items() if version)
        if self._children_left[commit.id]:
            self._trees[commit.id] = tree

    def _follow_moves(
        self, before: Tree, changes: Sequence[FileChange], versions: dict[str, Version | None]
    ) -> None:
        """Give moved lines their old origins. No other tree shares the arrays of `versions` yet."""
        followed = [change for change in changes if change.old_path in before or versions.get(change.path)]
        for old, new in find_moves(followed):
            if version := versions.get(followed[new.change].path):
                source = before.get(followed[old.change].old_path)
                version.origins[new.offset] = source.origins[old.offset] if source else NOBODY

    def _inherit(self, commit: Commit) -> Tree:
        tree = self.tree_before(commit)
        for parent in commit.parents:
            self._children_left[parent] -= 1
            if not self._children_left[parent]:
                self._trees.pop(parent, None)
        return tree.copy() if commit.parents and commit.parents[0] in self._trees else tree

    def _edited(self, tree: Tree, change: FileChange, writer: int, cosmetic: bool) -> Version | None:
        assert change.blob is not None
        if change.is_binary or change.large_patch:
            return None
        if change.old_blob and change.old_path in tree:
            _, birth, checksums, origins = tree[change.old_path]
        elif (text := self._files.text(change.old_blob) if change.old_blob else b"") is not None:
            # New, or not followed until now: it was binary, no source, or last changed long ago.
            birth, checksums = (writer, change.old_path), checksums_of(text)
            origins = array("i", [NOBODY]) * len(checksums)
        else:
            return None
        origins = carry(origins, change.edits, writer, cosmetic=cosmetic)
        if not cosmetic:
            for line in lines_in_other_blocks(change, self._files):
                origins[line.new_offset] = writer
        return Version(change.blob, birth, edited_checksums(checksums, change.edits), origins)

    def _merged(self, merge: Commit, path: str, blob: str, writer: int, cosmetic: bool) -> Version | None:
        trees = {parent: self._trees.get(parent, {}) for parent in merge.parents}
        namesakes = [tree[path] for tree in trees.values() if path in tree]
        in_subtrees = list(_in_subtrees(path, list(reversed(trees.values()))))
        for version in namesakes + in_subtrees:
            if version.blob == blob:
                return version
        if (text := self._files.text(blob)) is None:
            return None
        found = [
            tree.get(path) or _relative(namesakes, tree) or tree.get(self._old_path(merge, parent, path))
            for parent, tree in trees.items()
        ]
        parents, checksums = [version for version in found if version] or in_subtrees, checksums_of(text)
        # A line that no followed parent has may still come from one that was not followed.
        origins = clean_origins(checksums, parents) or resolved_origins(
            text, parents, self._files, writer if all(found) else NOBODY, cosmetic=cosmetic
        )
        return Version(blob, parents[0].birth if parents else (writer, path), checksums, origins)

    def _old_path(self, merge: Commit, parent: str, path: str) -> str:
        return self._renames(merge.id, parent).get(path, path)


def _renames(repository: Repository, commit: str, base: str) -> dict[str, str]:
    (changes,) = read_changes(repository, [(commit, base)], "renames")
    return {change.path: change.old_path for change in changes}


def _in_subtrees(path: str, trees: Sequence[Tree]) -> Iterator[Version]:
    """Yield the files that would get this path if a tree were merged in under a folder.

    Git sees no rename there if the other parent has a file of the old name, such as setup.py.
    """
    while path := path.partition("/")[2]:
        for tree in trees:
            if path in tree:
                yield tree[path]


def _relative(versions: Sequence[Version], tree: Tree) -> Version | None:
    """The same file under another name. To ask git instead takes a process and a search for renames."""
    births = {version.birth for version in versions}
    return next((version for version in tree.values() if version.birth in births), None)
