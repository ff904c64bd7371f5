"""The folder that traces are written into. This imports only the standard library."""

import errno
import os
import tempfile
import zlib
from pathlib import Path

from kcojit.errors import KcojitError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class JobFiles:
    """The names of one job's traces. A new run replaces those, and nothing else."""

    def __init__(self, folder: Path, job: str) -> None:
        self._folder = folder
        self._prefix = f"trace-{zlib.crc32(os.fsencode(job)):08x}-"

    def make_folder(self) -> None:
        """A full disk raises OSError, since it is no mistake in what the user typed."""
        try:
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    (self._folder / ".gitignore").write_text("*\n")
                except OSError:
                    (self._folder / ".gitignore").unlink(missing_ok=True)
                    self._folder.rmdir()  # Or git would never ignore it.
                    raise
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise
            raise KcojitError(
                f"cannot write traces into {self._folder}: {error.strerror}. Give --output a writable folder."
            ) from error

    def existing(self) -> list[Path]:
        names = (f"{self._prefix}{'[0-9a-f]' * 12}.jsonl.gz", self.imported.name)
        return sorted(path for name in names for path in self._folder.glob(name))

    @property
    def recorded(self) -> str:
        """Each process puts twelve random digits in place of the last star."""
        return str(self._folder.absolute() / f"{self._prefix}*.jsonl.gz")

    @property
    def imported(self) -> Path:
        return self._folder / f"{self._prefix}imported.json.gz"
