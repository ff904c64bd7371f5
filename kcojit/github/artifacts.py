"""Reading a run's artifacts. A fork's author controls every byte, so they stay in memory, within limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO

from kcojit.errors import KcojitError
from kcojit.github import TRACE_ARTIFACT
from kcojit.github.api import Artifact, RepoApi
from kcojit.github.client import GitHubError, TooLargeError
from kcojit.traces.reading import MAX_BYTES, MAX_TRACES, SUFFIXES, NotATraceError, TraceError, parse_trace
from kcojit.traces.trace import TestResult, Trace, last_attempts, merge, of_commit

_GZIP = b"\x1f\x8b"
_ZIP_ENTRY = b"PK\x01\x02"
# The others inflate without a bound, however little is read.
_SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)


class ArtifactError(KcojitError):
    """An artifact cannot be used, now or later."""


def with_prefix(artifacts: Iterable[Artifact], prefix: str) -> list[Artifact]:
    """Those whose name starts with `prefix`, newest first. A re-run may repeat a name; the newest counts."""
    by_name = {
        artifact.name: artifact
        for artifact in sorted(artifacts, key=lambda artifact: artifact.id)
        if artifact.name.startswith(prefix)
    }
    return sorted(by_name.values(), key=lambda artifact: -artifact.id)


class ArtifactReader:
    """Downloads and expands artifacts against one allowance, so that many small bombs are no way round it."""

    def __init__(self, api: RepoApi, *, max_bytes: int, max_files: int) -> None:
        self._api = project
        self._bytes_left = max_bytes
        self._files_left = max_files

    def files(self, artifact: Artifact, suffixes: tuple[str, ...]) -> Iterator[bytes]:
        """Its files with such names, no longer gzipped. An artifact may also be one bare file."""
        try:
            content = self._download(artifact)
            for packed in self._entries(content, suffixes) if content.startswith(b"PK") else [content]:
                yield self._gunzip(packed)
        except TooLargeError as error:
            raise ArtifactError(
                f"the artifact {artifact.name} is past the limits of size or count."
            ) from error
        except _DAMAGE as error:
            raise ArtifactError(f"the artifact {artifact.name} is damaged. Re-run its job.") from error

    def _download(self, artifact: Artifact) -> bytes:
        expired = ArtifactError(f"the artifact {artifact.name} has expired. Re-run its job.")
        if artifact.is_expired:
            raise expired
        self._spend(artifact.size, files=1)
        try:
            content = self._api.download_artifact(artifact.id, artifact.size + self._bytes_left)
        except GitHubError as error:
            raise expired if error.status in (404, 410) else error from None
        self._spend(max(len(content) - artifact.size, 0))
        return content

    def _entries(self, content: bytes, suffixes: tuple[str, ...]) -> Iterator[bytes]:
        self._spend(files=content.count(_ZIP_ENTRY))  # Before zipfile builds an object for each.
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for entry in archive.infolist():
                if entry.filename.endswith(suffixes):
                    if entry.compress_type not in _SAFE_METHODS:
                        raise zipfile.BadZipFile
                    yield self._read(archive.open(entry))

    def _gunzip(self, content: bytes) -> bytes:
        if content.startswith(_GZIP):
            content = self._read(gzip.GzipFile(fileobj=io.BytesIO(content)))
        if content.startswith(_GZIP):
            raise gzip.BadGzipFile
        return content

    def _read(self, source: IO[bytes] | gzip.GzipFile) -> bytes:
        content = io.BytesIO()
        while chunk := source.read(2**18):
            self._spend(content.write(chunk))
        return content.getvalue()

    def _spend(self, size: int = 0, *, files: int = 0) -> None:
        if size > self._bytes_left or files > self._files_left:
            raise TooLargeError
        self._bytes_left -= size
        self._files_left -= files


MAX_ARTIFACTS = 512  # Twice the largest matrix.


def read_traces(
    api: RepoApi, artifacts: Sequence[Artifact], on_unusable: Callable[[str], None]
) -> Trace | None:
    """Each job's newest trace, merged. One bad artifact does not spoil the others."""
    reader = ArtifactReader(api, max_bytes=MAX_BYTES, max_files=MAX_TRACES)
    traces: list[Trace] = []
    newest_first = with_prefix(artifacts, TRACE_ARTIFACT)
    if len(newest_first) > MAX_ARTIFACTS:
        on_unusable(f"only the newest {MAX_ARTIFACTS} of the run's trace artifacts are read.")
    for artifact in newest_first[:MAX_ARTIFACTS]:
        try:
            for content in reader.files(artifact, SUFFIXES):
                with suppress(NotATraceError):
                    traces.append(parse_trace(content, f"a file of the artifact {artifact.name}"))
        except (ArtifactError, TraceError) as error:
            on_unusable(str(error))
    return merge(_of_one_commit(traces)) if traces else None


def _of_one_commit(traces: list[Trace]) -> list[Trace]:
    """One job may test the merge commit and another the head. The commit that still fails is taken."""
    last_attempt = last_attempts(traces)

    def weight(trace: Trace) -> tuple[bool, bool, int]:
        return (
            bool(trace.commit),
            trace.attempt == last_attempt[trace.job] and has_failures(trace),
            trace.attempt,
        )

    commit = max(traces, key=weight).commit or ""
    spellings = [trace.commit for trace in traces if trace.commit and trace.commit.startswith(commit)]
    return of_commit(traces, max(spellings, key=len, default=""))


def has_failures(trace: Trace) -> bool:
    return bool(failures(trace))


def failures(trace: Trace) -> list[TestResult]:
    """The tests that failed or never finished."""
    return [test for test in trace.tests if test.outcome in ("failed", "unfinished")]


def files_of(test: TestResult) -> set[str]:
    """The files that a test ran, and the file that holds it."""
    paths = set(test.lines.paths)
    path, separator, _ = test.id.partition("::")
    if separator:
        paths.add(path)
    return paths
