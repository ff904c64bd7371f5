"""Reading the contents and attributes of files, without a process for each."""

import json
import os
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from kcojit.git.repository import Repository

SUFFIX = ".ipynb"
CODE_PREFIX = "code:"  # Before a notebook's blob id, it names the code in that blob.


def code_of(notebook: bytes) -> bytes:
    """The code cells in order. A file that is not a valid notebook counts as it is."""
    try:
        sources = [_source(cell) for cell in _cells(json.loads(notebook)) if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return notebook
    code = "".join(source.removesuffix("\n") + "\n" for source in sources if source)
    return code.encode(errors="replace")


def _cells(notebook: Any) -> Any:
    if "worksheets" in notebook:  # Before version 4 of the format.
        return [cell for worksheet in notebook["worksheets"] for cell in worksheet["cells"]]
    return notebook["cells"]


def _source(cell: Any) -> str:
    """A cell holds one string or a list of lines."""
    return "".join(cell.get("source") or cell.get("input") or "")


MAX_TEXT_BYTES = 100 * 1024 * 1024
_REMEMBERED_BYTES = 32 * 1024 * 1024  # What one merge yields, the next merge or fix often starts from.
_CHUNK = 1024 * 1024
_SNIFFED_BYTES = 8000  # Git calls a file binary if these hold a NUL.
_ATTRIBUTES = ("linguist-generated", "linguist-vendored", "linguist-documentation", "kcojit", "diff")

_Pipes = tuple[IO[bytes], IO[bytes]]


class Files:
    def __init__(self, repository: Repository, contents: _Pipes, attributes: _Pipes) -> None:
        self._repository = repository
        self._contents = contents
        self._attributes = attributes
        self._recent: OrderedDict[str, bytes] = OrderedDict()
        self._recent_bytes = 0
        self._missing: set[str] = set()

    def mark_missing(self, blobs: Iterable[str]) -> None:
        """Record blobs that a partial clone lacks. To ask git for one would end its process."""
        self._missing.update(blobs)

    def has(self, blob: str) -> bool:
        return blob.removeprefix(CODE_PREFIX) not in self._missing

    def text(self, blob: str) -> bytes | None:
        """The blob's content, or None if git would treat it as binary."""
        content = self.content(blob)
        return None if b"\0" in content[:_SNIFFED_BYTES] else content

    def content(self, blob: str) -> bytes:
        """Also of a binary file, which .gitattributes may declare to be text."""
        if (content := self._recent.get(blob)) is None:
            content = self._recent[blob] = self._read(blob)
            self._recent_bytes += len(content)
            while self._recent_bytes > _REMEMBERED_BYTES:
                self._recent_bytes -= len(self._recent.popitem(last=False)[1])
        return content

    def _read(self, blob: str) -> bytes:
        if blob.startswith(CODE_PREFIX):
            return code_of(self._read(blob.removeprefix(CODE_PREFIX)))
        answers = self._request(self._contents, f"{blob}\n".encode())
        header = answers.readline().split()
        if len(header) != 3:
            raise self._repository.missing_objects(f"git cannot read blob {blob[:12]}")
        size = int(header[2])
        if size > MAX_TEXT_BYTES:
            for start in range(0, size + 1, _CHUNK):
                answers.read(min(_CHUNK, size + 1 - start))
            return b"\0"  # Git calls so large a file binary.
        content = answers.read(size)
        answers.read(1)
        return content

    def attributes(self, path: str) -> dict[str, str]:
        """The attributes that bear on a file's kind. Each is "set", "unset", "unspecified" or a value."""
        answers = self._request(self._attributes, b"./" + path.encode(errors="surrogateescape") + b"\0")
        reply = b""
        while reply.count(b"\0") < 3 * len(_ATTRIBUTES):
            if not (more := answers.read1()):  # type: ignore[attr-defined]
                raise self._repository.missing_objects(f"git cannot read the attributes of {path}")
            reply += more
        values = reply.decode(errors="replace").split("\0")[2::3]
        return dict(zip(_ATTRIBUTES, values, strict=True))

    def _request(self, pipes: _Pipes, request: bytes) -> IO[bytes]:
        requests, answers = pipes
        # If git has died, the missing answer will say so. This error would pass for a closed standard output.
        with suppress(BrokenPipeError):
            os.write(requests.fileno(), request)
        return answers


@contextmanager
def open_files(repository: Repository) -> Iterator[Files]:
    with (
        repository.open_pipe("cat-file", "--batch") as contents,
        repository.open_pipe("check-attr", "--stdin", "-z", *_ATTRIBUTES) as attributes,
    ):
        yield Files(repository, contents, attributes)
