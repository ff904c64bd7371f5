"""The origin of every source line on every branch, computed in one forward pass instead of by blame."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from kcojit.git.blobs import Files
from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import Commit
from kcojit.git.repository import Repository
from kcojit.history.indentation import lines_in_other_blocks
from kcojit.history.lines import (
    UNKNOWN,
    FileVersion,
    checksums_of,
    clean_merge_origins,
    edited_checksums,
    edited_origins,
    merge_origins,
)
from kcojit.history.moves import find_moves
from kcojit.history.walk import path_suffixes

Tree = dict[str, FileVersion]  # The source files of one commit, by path.


class LineOrigins:
    """Follows source lines through `commits`, which `advance` must get in order.

    A commit's tree is kept only until its last child. Lines older than `commits` have an unknown origin.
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
        """Return the tree of the commit's first parent."""
        if not commit.parents:
            return {}
        return self._trees.get(commit.parents[0], {})

    def advance(
        self, commit: Commit, position: int, changes: Sequence[FileChange], *, cosmetic: bool
    ) -> None:
        """Apply the commit's changes from its first parent. The changes of a merge need no patches."""
        before = self.tree_before(commit)
        writer = UNKNOWN if cosmetic else position
        versions: Tree = {}
        for change in changes:
            if not change.blob or not self._is_source(change.path):
                continue
            if commit.is_merge:
                version = self._merged(commit, change.path, change.blob, writer, cosmetic)
            else:
                version = self._edited(before, change, writer, cosmetic)
            if version:
                versions[change.path] = version
        if not commit.is_merge and len(changes) > 1:
            _follow_moves(before, changes, versions)

        tree = self._take_parent_tree(commit)
        for change in changes:
            tree.pop(change.old_path, None)
        tree.update(versions)
        if self._children_left[commit.id]:
            self._trees[commit.id] = tree

    def _take_parent_tree(self, commit: Commit) -> Tree:
        """Return the first parent's tree to be changed. It is copied only if another child needs it."""
        tree = self.tree_before(commit)
        for parent in commit.parents:
            self._children_left[parent] -= 1
            if not self._children_left[parent]:
                self._trees.pop(parent, None)
        if commit.parents and commit.parents[0] in self._trees:
            return tree.copy()
        return tree

    def _edited(self, tree: Tree, change: FileChange, writer: int, cosmetic: bool) -> FileVersion | None:
        """Return the version that a change writes, or None if its lines cannot be followed."""
        assert change.blob is not None
        if change.is_binary or change.large_patch:
            return None
        if change.old_blob and change.old_path in tree:
            _, identity, checksums, origins = tree[change.old_path]
        else:
            # The file is new, or was not followed: it was binary, not source, or last changed long ago.
            text = self._files.text(change.old_blob) if change.old_blob else b""
            if text is None:
                return None
            identity = (writer, change.old_path)
            checksums = checksums_of(text)
            origins = array("i", [UNKNOWN]) * len(checksums)
        origins = edited_origins(origins, change.edits, writer, cosmetic=cosmetic)
        if not cosmetic:
            for line in lines_in_other_blocks(change, self._files):
                origins[line.new_offset] = writer
        return FileVersion(change.blob, identity, edited_checksums(checksums, change.edits), origins)

    def _merged(self, merge: Commit, path: str, blob: str, writer: int, cosmetic: bool) -> FileVersion | None:
        """Return the version of a file that a merge writes, or None if it is binary."""
        trees = {parent: self._trees.get(parent, {}) for parent in merge.parents}
        same_path = [tree[path] for tree in trees.values() if path in tree]
        for version in same_path:
            if version.blob == blob:
                return version
        in_subtrees = _in_subtrees(path, list(reversed(trees.values())))
        for version in in_subtrees:
            if version.blob == blob:
                return version
        text = self._files.text(blob)
        if text is None:
            return None

        parents = []
        for parent, tree in trees.items():
            found = tree.get(path) or _renamed_version(same_path, tree)
            if not found:
                old_path = self._renames(merge.id, parent).get(path, path)
                found = tree.get(old_path)
            if found:
                parents.append(found)
        # A line that no followed parent has may still come from a parent that was not followed.
        new_line_origin = writer if len(parents) == len(trees) else UNKNOWN
        parents = parents or in_subtrees

        checksums = checksums_of(text)
        origins = clean_merge_origins(checksums, parents)
        if not origins:
            origins = merge_origins(text, parents, self._files, new_line_origin, cosmetic=cosmetic)
        identity = parents[0].identity if parents else (writer, path)
        return FileVersion(blob, identity, checksums, origins)


def _follow_moves(before: Tree, changes: Sequence[FileChange], versions: Tree) -> None:
    """Give lines that moved between files their old origins. No tree shares the arrays of `versions` yet."""
    followed = [change for change in changes if change.old_path in before or change.path in versions]
    for old, new in find_moves(followed):
        target = versions.get(followed[new.change].path)
        source = before.get(followed[old.change].old_path)
        if target:
            target.origins[new.offset] = source.origins[old.offset] if source else UNKNOWN


def _renames(repository: Repository, commit: str, base: str) -> dict[str, str]:
    """Return the path in `base` of each file that differs in `commit`."""
    (changes,) = read_changes(repository, [(commit, base)], "renames")
    return {change.path: change.old_path for change in changes}


def _in_subtrees(path: str, trees: Sequence[Tree]) -> list[FileVersion]:
    """Return the files that would get this path if a tree were merged in under a folder.

    Git sees no rename there if the other parent has a file of the old name, such as setup.py.
    """
    versions = []
    for suffix in path_suffixes(path):
        for tree in trees:
            if suffix in tree:
                versions.append(tree[suffix])
    return versions


def _renamed_version(versions: Sequence[FileVersion], tree: Tree) -> FileVersion | None:
    """Return the same file under another name in `tree`. This is much cheaper than to ask git."""
    identities = {version.identity for version in versions}
    for version in tree.values():
        if version.identity in identities:
            return version
    return None
