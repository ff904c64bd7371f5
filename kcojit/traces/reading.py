"""Reading traces from bytes, files and folders, within limits."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.traces import FORMAT_KEY
from kcojit.traces.formats import InvalidTrace, NewerTrace, NotATrace, parse_plain, parse_recorded
from kcojit.traces.trace import Trace, merge

MAX_BYTES = 512 * 2**20  # As stored, and again once expanded.
MAX_CONTAINERS = 10_000_000  # Lists and objects, which cost far more in memory than on disk.
MAX_TRACES = 10_000
SUFFIXES = (".json", ".json.gz", ".jsonl", ".jsonl.gz")

_RECORDED = re.compile(rb'(\xef\xbb\xbf)?\{\s*"%b"' % FORMAT_KEY.encode())
_HINT = "Record it again with 'kcojit trace -- pytest'."


class TraceError(KcojitError):
    """A trace cannot be used."""


class NotATraceError(TraceError):
    """A file is sound JSON, but of another kind."""


def parse_trace(content: bytes, name: str) -> Trace:
    """A trace in either format, gzipped or not. `name` is for messages."""
    try:
        text = _expanded(content)
        return parse_recorded(io.BytesIO(text)) if _RECORDED.match(text) else parse_plain(text)
    except NewerTrace as error:
        raise TraceError(f"{name} was recorded by a newer kcojit. Upgrade kcojit to read it.") from error
    except NotATrace as error:
        raise NotATraceError(
            f"{name} is not a trace: {error}. Record one with 'kcojit trace -- pytest'."
        ) from error
    except InvalidTrace as error:
        raise TraceError(f"{name} is not a usable trace: {error}. {_HINT}") from error
    except json.JSONDecodeError as error:
        raise TraceError(f"{name} is damaged or is not a trace: it is not valid JSON. {_HINT}") from error
    except UnicodeDecodeError as error:
        raise TraceError(f"{name} is damaged or is not a trace: it is not UTF-8 text. {_HINT}") from error
    except (RecursionError, ValueError) as error:
        raise TraceError(f"{name} is not a usable trace: a value is too deep or too long. {_HINT}") from error
    except MemoryError as error:
        raise TraceError(f"there is not enough memory for {name}. Split the suite into jobs.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise TraceError(f"{name} is damaged or cut short: it cannot be unzipped. {_HINT}") from error


def _expanded(content: bytes) -> bytes:
    if content.startswith(b"\x1f\x8b") and len(content) <= MAX_BYTES:
        content = _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(content)))
    if len(content) > MAX_BYTES:
        raise InvalidTrace(f"it holds over {MAX_BYTES // 2**20} MiB, so the suite needs splitting into jobs")
    if content.count(b"[") + content.count(b"{") > MAX_CONTAINERS:
        raise InvalidTrace(f"it has over {MAX_CONTAINERS:,} lists and objects")
    return content


def _read_bounded(source: io.BufferedIOBase) -> bytes:
    """Everything, or enough to show that it is too much. One large read would reserve the whole limit."""
    content = io.BytesIO()
    while content.tell() <= MAX_BYTES and (chunk := source.read(2**20)):
        content.write(chunk)
    return content.getvalue()


def load_traces(places: Sequence[Path], on_other_file: Callable[[Path], None]) -> Trace:
    """Every trace in these files and folders, merged. A folder may also hold JSON of other kinds."""
    traces: dict[Path, Trace] = {}
    for place in places:
        for path in _files_in(place):
            try:
                traces[path] = _load(path)
            except NotATraceError:
                if path == place:
                    raise
                on_other_file(path)
    replaced = {
        path.parent / name for path, trace in traces.items() if trace.tests for name in trace.replaces
    }
    for path, trace in traces.items():
        # A run that was killed before its first test replaces nothing.
        if any(path.parent / name in traces.keys() - replaced for name in trace.replaces):
            replaced.add(path)
    if not (current := [trace for path, trace in traces.items() if path not in replaced]):
        raise TraceError(f"there is no trace in {places[0]}. Record one with 'kcojit trace -- pytest'.")
    return merge(current)


def _load(path: Path) -> Trace:
    try:
        with path.open("rb") as file:
            return parse_trace(_read_bounded(file), str(path))
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}. Name a trace file or folder.") from error


def _files_in(place: Path) -> Iterator[Path]:
    if not place.is_dir():
        yield place
        return
    found = sorted(
        path for path in place.rglob("[!.]*.json*") if path.name.endswith(SUFFIXES) and path.is_file()
    )
    if len(found) > MAX_TRACES:
        raise TraceError(
            f"{place} holds over {MAX_TRACES:,} JSON files. Name a folder with one run's traces."
        )
    yield from found
