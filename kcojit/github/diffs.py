"""Reading a pull request's diff and its commits through the API.

GitHub leaves out the patch of a large change, and cuts long lists of files short. A missing patch is made
from the two versions of the file. Where that is not possible, the file's changes are marked as unknown.
"""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import pygit2

from kcojit.diagnosis.authorship import MAX_COMMITS
from kcojit.git.diffs import CommitDiff, Diff, FileDiff, read_edits
from kcojit.github.api import ChangedFile
from kcojit.github.client import GitHubError, TooLargeError
from kcojit.github.runs import TestedCommit
from kcojit.github.traces import files_of
from kcojit.traces.trace import Trace

MAX_DOWNLOADED_FILES = 30  # For one diagnosis. Each takes two requests.
MAX_FILE_BYTES = 2 * 2**20
_MAX_PULL_FILES = 3000  # GitHub lists no more.

_NAME = "this pull request"


class DiffReader:
    """Reads the changes that matter to the failing tests of a trace."""

    def __init__(self, tested: TestedCommit, trace: Trace) -> None:
        self._tested = tested
        self._api = tested.api
        self._downloads_left = MAX_DOWNLOADED_FILES

        # Only these files are worth a download. Those that most failing tests ran come first.
        counts: Counter[str] = Counter()
        for test in trace.failures:
            counts.update(sorted(files_of(test)))
        self._needed = [path for path, _ in counts.most_common()]

    def read_diff(self) -> Diff:
        """Return the pull request's own changes, with the line numbers of the tested commit."""
        tested = self._tested
        if tested.is_head:
            return self._complete(self._read_pull_files(), self._needed, tested.id)

        compared: list[ChangedFile] = []
        with suppress(GitHubError, TooLargeError):  # The commit is unknown, or the comparison too large.
            compared = tested.comparison.files
            if compared and tested.comparison.is_complete:
                return self._complete(compared, self._needed, tested.id)

        # The pull request's own list is longer, but its line numbers are those of its head.
        listed = {file.path for file in compared}
        others = [file for file in self._read_pull_files() if file.path not in listed]
        without_patches = [file._replace(patch=None) for file in others]
        diff = self._complete(compared + without_patches, self._needed, tested.id)
        files = dict(diff.files)
        for file in others:
            if file.path in diff.unknown:
                files[file.path] = _file_diff(file)
        return diff._replace(files=files)

    def read_commits(self, diff: Diff) -> list[CommitDiff]:
        """Return the commits that made `diff`. Scoring a commit needs a clone, so they have no risk.

        The list is empty if a change that matters is unknown, since the wrong commit could be named.
        """
        if not diff.unknown.isdisjoint(self._needed):
            return []
        history = list(islice(self._api.pull_commits(self._tested.pull.number), MAX_COMMITS + 1))
        if len(history) > MAX_COMMITS:
            return []

        needed = [path for path in self._needed if path in diff.files]
        commits = []
        for commit in history:
            if len(commit["parents"]) != 1:
                continue
            parent = commit["parents"][0]["sha"]
            comparison = self._api.compare(parent, commit["sha"])
            files = comparison.files
            if not comparison.is_complete:
                files = files + _unlisted(needed, files)
            part = self._complete(files, needed, commit["sha"], parent)
            if not part.unknown.isdisjoint(needed):
                return []
            subject = commit["commit"]["message"].partition("\n")[0]
            commits.append(CommitDiff(commit["sha"], subject, part.files))
        return commits

    def _read_pull_files(self) -> list[ChangedFile]:
        files = list(self._api.pull_files(self._tested.pull.number))
        if len(files) >= _MAX_PULL_FILES:
            files += _unlisted(self._needed, files)
        return files

    def _complete(
        self, files: Sequence[ChangedFile], needed: Sequence[str], commit: str, base: str | None = None
    ) -> Diff:
        """Return the diff of `files`. A patch that is `needed` and missing is made from the two versions."""
        diffs = {}
        missing = {}
        for file in files:
            diffs[file.path] = _file_diff(file)
            if file.patch is None and file.status != "removed":
                missing[file.path] = file

        for path in needed:
            if path not in missing:
                continue
            patch = self._make_patch(missing[path], commit, base)
            if patch is None:
                continue
            file = missing.pop(path)
            if patch or file.old_path != path:
                diffs[path] = _file_diff(file._replace(patch=patch))
            else:
                del diffs[path]
        return Diff(diffs, _NAME, unknown=frozenset(missing))

    def _make_patch(self, file: ChangedFile, commit: str, base: str | None) -> bytes | None:
        """Diff a file between `base`, by default the tested base, and `commit`. Return None on failure."""
        if self._downloads_left <= 0:
            return None
        self._downloads_left -= 1

        try:
            base = base or self._tested.base
            if base.startswith(commit):  # The job tested the base, without the pull request.
                return None
            old: bytes | None = b""
            if file.status != "added":
                old = self._api.file(file.old_path, base, MAX_FILE_BYTES)
            new = self._api.file(file.path, commit, MAX_FILE_BYTES)
        except (GitHubError, TooLargeError):
            return None
        if old is None or new is None:
            return None
        if old == new:
            return b""
        return pygit2.Patch.create_from(old, new, flag=pygit2.enums.DiffOption.FORCE_TEXT).data


def _file_diff(file: ChangedFile) -> FileDiff:
    old_path = None if file.status == "added" else file.old_path
    new_path = None if file.status == "removed" else file.path
    return FileDiff(old_path, new_path, read_edits(io.BytesIO(file.patch or b"")))


def _unlisted(paths: Sequence[str], files: Sequence[ChangedFile]) -> list[ChangedFile]:
    """Return entries for the `paths` that `files` lacks. They may have changed, if it was cut short."""
    listed = {file.path for file in files}
    return [ChangedFile(path, path, "modified", None) for path in paths if path not in listed]
