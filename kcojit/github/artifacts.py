"""Reading a run's artifacts. A fork's author controls every byte, so they stay in memory, within limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator

from kcojit.compression import Readable, is_gzip
from kcojit.errors import KcojitError
from kcojit.github.api import Artifact, RepoApi
from kcojit.github.client import GitHubError, TooLargeError

MAX_ARTIFACTS = 512  # Twice the largest matrix.

_ZIP_ENTRY = b"PK\x01\x02"
# zipfile decompresses the other methods without a limit, even for a small read.
_SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)


class ArtifactError(KcojitError):
    """An artifact cannot be used, and a retry would not help."""


class ArtifactReader:
    """Downloads and decompresses artifacts. Its limits apply to all of them together."""

    def __init__(self, api: RepoApi, *, max_bytes: int, max_files: int) -> None:
        self._api = api
        self._bytes_left = max_bytes
        self._files_left = max_files

    def files(self, artifact: Artifact, suffixes: tuple[str, ...]) -> Iterator[bytes]:
        """Yield the decompressed files with these suffixes. An artifact is a zip or a single file."""
        try:
            content = self._download(artifact)
            if content.startswith(b"PK"):
                for entry in self._entries(content, suffixes):
                    yield self._gunzip(entry)
            else:
                yield self._gunzip(content)
        except TooLargeError as error:
            raise ArtifactError(
                f"the artifact {artifact.name} is over the limits of size or count."
            ) from error
        except _DAMAGE_ERRORS as error:
            raise ArtifactError(f"the artifact {artifact.name} is damaged. Re-run its job.") from error

    def _download(self, artifact: Artifact) -> bytes:
        expired = ArtifactError(f"the artifact {artifact.name} has expired. Re-run its job.")
        if artifact.is_expired:
            raise expired
        self._spend(artifact.size, files=1)
        try:
            content = self._api.download_artifact(artifact.id, artifact.size + self._bytes_left)
        except GitHubError as error:
            if error.status in (404, 410):
                raise expired from None
            raise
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
        if is_gzip(content):
            content = self._read(gzip.GzipFile(fileobj=io.BytesIO(content)))
        if is_gzip(content):
            raise gzip.BadGzipFile
        return content

    def _read(self, source: Readable) -> bytes:
        # Each chunk counts at once, so a file that proves damaged or too large uses up the limit too.
        content = io.BytesIO()
        while chunk := source.read(2**18):
            self._spend(content.write(chunk))
        return content.getvalue()

    def _spend(self, size: int = 0, *, files: int = 0) -> None:
        if size > self._bytes_left or files > self._files_left:
            raise TooLargeError
        self._bytes_left -= size
        self._files_left -= files
