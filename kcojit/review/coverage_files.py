"""Reading the coverage reports and traces that lie in a checkout."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from kcojit.compression import SizeLimitError, read_bounded
from kcojit.git.repository import Repository
from kcojit.review.coverage import Coverage
from kcojit.review.coverage_formats import MAX_BYTES, CoverageError, parse_report
from kcojit.traces.reading import TraceError, load_traces
from kcojit.traces.trace import Trace


def read_coverage(
    checkout: Repository, places: Sequence[Path], changed_paths: Sequence[str], warn: Callable[[str], None]
) -> Coverage:
    """Read reports, traces and folders of traces. The tests ran on the files as they are in `checkout`."""

    def read_tested(path: str) -> bytes | None:
        try:
            return (checkout.root / path).read_bytes()
        except OSError:
            return None

    paths = checkout.text("ls-files", "-z").split("\0")[:-1]
    coverage = Coverage(paths, read_tested)
    head = checkout.text("rev-parse", "HEAD")
    for place in places:
        if place.is_dir():
            coverage.add_trace(_load_trace(place), changed_paths, head)
            continue
        try:
            report = parse_report(_read(place), str(place))
        except CoverageError as error:
            try:
                trace = _load_trace(place)
            except TraceError:
                raise error from None
            coverage.add_trace(trace, changed_paths, head)
        else:
            report_path = os.path.relpath(place.resolve(), checkout.root)
            if not coverage.add_report(report, report_path, str(checkout.root)):
                warn(f"{place} names no file of this repository. Check which files the tool measures.")
    return coverage


def _load_trace(place: Path) -> Trace:
    return load_traces([place], on_other_file=lambda _: None)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_bounded(file, MAX_BYTES)
    except SizeLimitError as error:
        raise CoverageError(
            f"{path} holds over {MAX_BYTES >> 20} MiB. Write a report for each part."
        ) from error
    except OSError as error:
        raise CoverageError(f"cannot read {path}: {error.strerror}. Name a coverage report.") from error
