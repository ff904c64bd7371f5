"""The origin of every source line on every branch, kept up in one forward pass instead of by blame."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from kcojit.git.changes import FileChange, read_changes
from kcojit.git.commits import Commit
from kcojit.git.objects import Files
from kcojit.git.repository import Repository
from kcojit.history.checksums import checksums_of, edited_checksums
from kcojit.history.lines import NOBODY, carry
from kcojit.history.merging import Version, merged_origins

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
        self._repository = repository
        self._files = files
        self._is_source = is_source
        self._children_left = Counter(parent for commit in commits for parent in commit.parents)
        self._trees: dict[str, Tree] = {}

    def tree_before(self, commit: Commit) -> Tree:
        return self._trees.get(commit.parents[0], {}) if commit.parents else {}

    def advance(self, commit: Commit, index: int, changes: Sequence[FileChange], *, cosmetic: bool) -> None:
        """Take a commit, with its changes from its first parent. Those of a merge need no edits."""
        written = [change for change in changes if change.blob and self._is_source(change.path)]
        if commit.is_merge:
            versions = self._merged_versions(commit, NOBODY if cosmetic else index, written)
        else:
            before = self.tree_before(commit)
            versions = {change.path: self._edited(before, change, index, cosmetic) for change in written}
        tree = self._inherit(commit)
        for change in changes:
            tree.pop(change.old_path, None)
        tree.update((path, version) for path, version in versions.items() if version)
        if self._children_left[commit.id]:
            self._trees[commit.id] = tree

    def _inherit(self, commit: Commit) -> Tree:
        tree = self.tree_before(commit)
        for parent in commit.parents:
            self._children_left[parent] -= 1
            if not self._children_left[parent]:
                self._trees.pop(parent, None)
        return tree.copy() if commit.parents and commit.parents[0] in self._trees else tree

    def _edited(self, tree: Tree, change: FileChange, writer: int, cosmetic: bool) -> Version | None:
        assert change.blob is not None
        if change.is_binary:
            return None
        if change.old_blob and change.old_path in tree:
            _, first_path, checksums, origins = tree[change.old_path]
        elif (text := self._files.text(change.old_blob) if change.old_blob else b"") is not None:
            # New, or not followed until now: it was binary, no source, or last changed long ago.
            first_path, checksums = change.old_path, checksums_of(text)
            origins = array("i", [NOBODY]) * len(checksums)
        else:
            return None
        origins = carry(origins, change.edits, writer, cosmetic=cosmetic)
        return Version(change.blob, first_path, edited_checksums(checksums, change.edits), origins)

    def _merged_versions(
        self, merge: Commit, writer: int, changes: Sequence[FileChange]
    ) -> dict[str, Version | None]:
        trees = [self._trees.get(parent, {}) for parent in merge.parents]

        @cache
        def renames() -> list[dict[str, str]]:
            pairs = [(merge.id, parent) for parent in merge.parents]
            by_parent = read_changes(self._repository, pairs, "renames")
            return [{change.path: change.old_path for change in changes} for changes in by_parent]

        def merged(path: str, blob: str) -> Version | None:
            inherited = [tree.get(path) for tree in trees]
            for version in inherited:
                if version and version.blob == blob:
                    return version
            if (text := self._files.text(blob)) is None:
                return None
            if not any(inherited):
                inherited = [
                    tree.get(old.get(path, path)) for tree, old in zip(trees, renames(), strict=True)
                ]
            first_path = next((version.first_path for version in inherited if version), path)
            inherited = [
                version or _begun_as(first_path, tree) for version, tree in zip(inherited, trees, strict=True)
            ]
            followed, checksums = [version for version in inherited if version], checksums_of(text)
            # A line that no followed parent has may still come from one that was not followed.
            origins = merged_origins(
                text, checksums, followed, writer if all(inherited) else NOBODY, self._files
            )
            return Version(blob, first_path, checksums, origins)

        return {change.path: merged(change.path, change.blob) for change in changes if change.blob}


def _begun_as(first_path: str, tree: Tree) -> Version | None:
    found = (version for version in tree.values() if version.first_path == first_path)
    return tree.get(first_path) or next(found, None)
