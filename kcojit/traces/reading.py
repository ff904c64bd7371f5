"""Reading traces from bytes, files and folders, within size limits."""

import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from kcojit.compression import GZIP_ERRORS, SizeLimitError, gunzip, read_file
from kcojit.errors import KcojitError
from kcojit.traces import FORMAT_KEY, RECORD_HINT
from kcojit.traces.formats import InvalidTrace, NewerTrace, NotATrace, parse_plain, parse_recorded
from kcojit.traces.trace import Trace, merge

MAX_BYTES = 512 * 2**20  # Both before and after decompression.
MAX_CONTAINERS = 10_000_000  # Lists and objects, which take far more memory than disk space.
MAX_TRACES = 10_000
SUFFIXES = (".json", ".json.gz", ".jsonl", ".jsonl.gz")

# The start of a recorded trace, after an optional byte order mark.
_RECORDED = re.compile(rb'(\xef\xbb\xbf)?\{\s*"%b"' % FORMAT_KEY.encode())
_RECORD_AGAIN = "Record it again, with 'kcojit trace --' before your test command."


class TraceError(KcojitError):
    """A trace cannot be used."""


class NotATraceError(TraceError):
    """A file is valid JSON, but is not a trace."""


def load_traces(places: Sequence[Path], on_other_file: Callable[[Path], None]) -> Trace:
    """Read and merge every trace in these files and folders.

    `on_other_file` is called for each JSON file in a folder that is not a trace.
    """
    traces: dict[Path, Trace] = {}
    for place in places:
        for path in _json_files(place):
            try:
                traces[path] = _load(path)
            except NotATraceError:
                if path == place:
                    raise
                on_other_file(path)

    outdated = _outdated(traces)
    current = [trace for path, trace in traces.items() if path not in outdated]
    if not current:
        raise TraceError(f"there is no trace in {places[0]}. {RECORD_HINT}")
    return merge(current)


def parse_trace(content: bytes, name: str) -> Trace:
    """Parse a trace in either format, gzipped or not. `name` is used in error messages."""
    try:
        return _parse(content)
    except SizeLimitError as error:
        raise _too_large(name) from error
    except NewerTrace as error:
        raise TraceError(f"{name} was recorded by a newer kcojit. Upgrade kcojit to read it.") from error
    except NotATrace as error:
        raise NotATraceError(f"{name} is not a trace: {error}. {RECORD_HINT}") from error
    except InvalidTrace as error:
        raise _unusable(name, str(error)) from error
    except json.JSONDecodeError as error:
        raise _damaged(name, "it is not valid JSON") from error
    except UnicodeDecodeError as error:
        raise _damaged(name, "it is not UTF-8 text") from error
    except (RecursionError, ValueError) as error:
        raise _unusable(name, "a value is too deep or too long") from error
    except MemoryError as error:
        raise TraceError(f"there is not enough memory for {name}. Split the suite into jobs.") from error
    except GZIP_ERRORS as error:
        raise TraceError(f"{name} is damaged or cut short: it cannot be unzipped. {_RECORD_AGAIN}") from error


def _parse(content: bytes) -> Trace:
    if len(content) > MAX_BYTES:
        raise SizeLimitError
    text = gunzip(content, MAX_BYTES)
    if text.count(b"[") + text.count(b"{") > MAX_CONTAINERS:
        raise InvalidTrace(f"it has over {MAX_CONTAINERS:,} lists and objects")
    if _RECORDED.match(text):
        return parse_recorded(io.BytesIO(text))
    return parse_plain(text)


def _load(path: Path) -> Trace:
    try:
        content = read_file(path, MAX_BYTES)
    except SizeLimitError as error:
        raise _too_large(str(path)) from error
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}. Name a trace file or folder.") from error
    return parse_trace(content, str(path))


def _json_files(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place]
    found = []
    for path in place.rglob("[!.]*.json*"):
        if path.name.endswith(SUFFIXES) and path.is_file():
            found.append(path)
    if len(found) > MAX_TRACES:
        raise TraceError(
            f"{place} holds over {MAX_TRACES:,} JSON files. Name a folder with one run's traces."
        )
    return sorted(found)


def _outdated(traces: dict[Path, Trace]) -> set[Path]:
    """Return the files to ignore. A killed run leaves the older files that it was going to replace."""
    outdated: set[Path] = set()
    for path, trace in traces.items():
        if trace.tests:
            outdated.update(path.parent / name for name in trace.replaces)

    # If a run was killed before its first test, use the older files instead of its own.
    for path, trace in traces.items():
        for name in trace.replaces:
            older = path.parent / name
            if older in traces and older not in outdated:
                outdated.add(path)
    return outdated


def _too_large(name: str) -> TraceError:
    return TraceError(
        f"{name} is not a usable trace: it holds over {MAX_BYTES // 2**20} MiB. Split the suite into jobs."
    )


def _unusable(name: str, cause: str) -> TraceError:
    return TraceError(f"{name} is not a usable trace: {cause}. {_RECORD_AGAIN}")


def _damaged(name: str, cause: str) -> TraceError:
    return TraceError(f"{name} is damaged or is not a trace: {cause}. {_RECORD_AGAIN}")
