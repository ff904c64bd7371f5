"""Reading the contents and attributes of files, without a process for each."""

import json
import os
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from kcojit.git.repository import GitError, Repository

NOTEBOOK_SUFFIX = ".ipynb"
CODE_PREFIX = "code:"  # With this prefix, a notebook's blob id stands for only the code in it.
MAX_TEXT_BYTES = 100 * 2**20  # A larger file counts as binary.
MAX_CACHE_BYTES = 32 * 2**20  # The next merge or fix often starts from a blob that was just read.

_CHUNK_BYTES = 2**20
_BINARY_TEST_BYTES = 8000  # Git calls a file binary if there is a NUL among its first bytes.
_ATTRIBUTES = ("linguist-generated", "linguist-vendored", "linguist-documentation", "kcojit", "diff")
_READ_CONTENTS = ("cat-file", "--batch")
_READ_SIZES = ("cat-file", "--batch-check")
_READ_ATTRIBUTES = ("check-attr", "--stdin", "-z", *_ATTRIBUTES)


class Files:
    """Reads blobs and attributes through git processes that start on first use. See `open_files`."""

    def __init__(self, repository: Repository, processes: ExitStack) -> None:
        self._repository = repository
        self._processes = processes
        self._pipes: dict[tuple[str, ...], tuple[IO[bytes], IO[bytes]]] = {}
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._cache_bytes = 0
        self._missing: set[str] = set()

    def mark_missing(self, blobs: Iterable[str]) -> None:
        """Record blobs that a partial clone lacks. To ask git for one would end its process."""
        self._missing.update(blobs)

    def has(self, blob: str) -> bool:
        return not self._missing or blob.removeprefix(CODE_PREFIX) not in self._missing

    def size(self, blob: str) -> int:
        """Return the size of a blob in bytes, without reading it. A notebook counts in full."""
        blob = blob.removeprefix(CODE_PREFIX)
        return self._read_size(self._request(_READ_SIZES, f"{blob}\n".encode()), blob)

    def text(self, blob: str) -> bytes | None:
        """Return the content of a blob, or None if git would treat it as binary."""
        content = self.content(blob)
        if b"\0" in content[:_BINARY_TEST_BYTES]:
            return None
        return content

    def content(self, blob: str) -> bytes:
        """Return the content of a blob even if it looks binary, since .gitattributes may call it text."""
        if blob not in self._cache:
            content = self._read(blob)
            self._make_room(len(content))
            self._cache[blob] = content
            self._cache_bytes += len(content)
        return self._cache[blob]

    def attributes(self, path: str) -> dict[str, str]:
        """Return the attributes that decide a file's kind: each "set", "unset", "unspecified" or a value."""
        request = b"./" + path.encode(errors="surrogateescape") + b"\0"
        answers = self._request(_READ_ATTRIBUTES, request)
        # For each attribute, git prints the path, the name and the value.
        reply = b""
        while reply.count(b"\0") < 3 * len(_ATTRIBUTES):
            more = answers.read1()  # type: ignore[attr-defined]
            if not more:
                raise self._error(f"the attributes of {path}")
            reply += more
        values = reply.decode(errors="replace").split("\0")[2::3]
        return dict(zip(_ATTRIBUTES, values, strict=True))

    def _read(self, blob: str) -> bytes:
        if blob.startswith(CODE_PREFIX):
            return notebook_code(self._read(blob.removeprefix(CODE_PREFIX)))
        answers = self._request(_READ_CONTENTS, f"{blob}\n".encode())
        size = self._read_size(answers, blob)
        if size > MAX_TEXT_BYTES:
            for start in range(0, size, _CHUNK_BYTES):
                answers.read(min(_CHUNK_BYTES, size - start))
            content = b"\0"  # This makes it binary.
        else:
            self._make_room(size)
            content = answers.read(size)
        answers.read(1)  # A line feed follows each blob.
        return content

    def _read_size(self, answers: IO[bytes], blob: str) -> int:
        header = answers.readline().split()  # The id, the type and the size.
        if len(header) != 3:
            raise self._error(f"blob {blob[:12]}")
        return int(header[2])

    def _make_room(self, size: int) -> None:
        while self._cache and self._cache_bytes + size > MAX_CACHE_BYTES:
            _, oldest = self._cache.popitem(last=False)
            self._cache_bytes -= len(oldest)

    def _request(self, command: tuple[str, ...], request: bytes) -> IO[bytes]:
        """Send a request to a git command, and return the stream on which it answers."""
        if command not in self._pipes:
            self._pipes[command] = self._processes.enter_context(self._repository.open_pipe(*command))
        requests, answers = self._pipes[command]
        # If git has died, the missing answer reports it. This error would look like a closed standard output.
        with suppress(BrokenPipeError):
            os.write(requests.fileno(), request)
        return answers

    def _error(self, what: str) -> GitError:
        return self._repository.missing_objects(f"git cannot read {what}")


@contextmanager
def open_files(repository: Repository) -> Iterator[Files]:
    """Yield a reader of the repository's files, and end its git processes afterwards."""
    with ExitStack() as processes:
        yield Files(repository, processes)


def count_lines(text: bytes) -> int:
    """Count lines as git does: the last one needs no line feed."""
    lines = text.count(b"\n")
    if text and not text.endswith(b"\n"):
        lines += 1
    return lines


def notebook_code(notebook: bytes) -> bytes:
    """Return the code cells of a Jupyter notebook in order. An invalid notebook is returned unchanged."""
    code = []
    try:
        for cell in _cells(json.loads(notebook)):
            if cell["cell_type"] != "code":
                continue
            # A cell holds one string or a list of lines.
            source = "".join(cell.get("source") or cell.get("input") or "")
            if source:
                code.append(source.removesuffix("\n") + "\n")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return notebook
    return "".join(code).encode(errors="replace")


def _cells(notebook: Any) -> Iterator[Any]:
    if "worksheets" in notebook:  # Before version 4 of the format.
        for worksheet in notebook["worksheets"]:
            yield from worksheet["cells"]
    else:
        yield from notebook["cells"]
