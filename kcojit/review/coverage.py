"""The coverage of a repository's files, from any number of reports and traces."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PureWindowsPath

from kcojit.files import normalize_path, shared_parts
from kcojit.git.repository import Repository
from kcojit.recorder.source import checksum, installed_path
from kcojit.review.coverage_formats import CoverageError, FileCoverage, Report, read_report
from kcojit.traces.reading import TraceError, load_traces
from kcojit.traces.trace import Lines, Trace

# Returns a file as the tests ran it, or None if it did not exist.
ReadFile = Callable[[str], bytes | None]


class Coverage:
    """What the reports say about each file, by its path from the repository's root."""

    def __init__(self, paths: Iterable[str], read_tested: ReadFile) -> None:
        """`paths` are the repository's files."""
        self.read_tested = read_tested
        self.files: dict[str, list[FileCoverage]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_name[posixpath.basename(path)].append(path)

    def add_report(self, report: Report, report_path: str, root: str) -> int:
        """Add a report, and return how many of our files it has.

        `root` is where the repository was when the tests ran, and `report_path` starts there.
        """
        folder = posixpath.dirname(normalize_path(report_path))
        roots = [_from_root(start, root) for start in report.roots]
        # Where several of its files seem to be one of ours, the closest match is.
        best: dict[str, tuple[float, list[FileCoverage]]] = {}
        for given, file in report.files.items():
            match = self._match(_from_root(given, root), roots, folder)
            if match is None:
                continue
            path, closeness = match
            if path not in best or closeness > best[path][0]:
                best[path] = closeness, [file]
            elif closeness == best[path][0]:
                best[path][1].append(file)
        for path, (_, files) in best.items():
            self.files[path] += files
        return len(best)

    def add_trace(self, trace: Trace, changed_paths: Sequence[str], commit: str) -> None:
        """Add what a trace says about those `changed_paths` that it saw as they are in `commit`."""
        has_run = any(test.outcome in ("passed", "failed", "flaky") for test in trace.tests)
        if trace.is_partial or not has_run or not all(test.is_measured for test in trace.tests):
            return
        run = Lines.join([trace.import_lines, *(test.lines for test in trace.tests)]).by_path()
        is_of_commit = bool(trace.commit) and commit.startswith(trace.commit or "")
        for path in changed_paths:
            source = self.read_tested(path)
            if source is None or not path.endswith(".py"):
                continue
            if trace.files.get(path) is not None:
                is_current = trace.files[path] == checksum(source)
            elif path in trace.files:
                is_current = is_of_commit or not trace.commit
            else:
                is_current = is_of_commit and trace.is_recorded  # No test imported the file.
            if is_current:
                self.files[path].append(FileCoverage(run.get(path, set()), lists_only_run=True))

    def _match(self, given: str, roots: Sequence[str], folder: str) -> tuple[str, float] | None:
        """Return the one file that a report in `folder` means by a path, and how close the match is."""
        candidates = self._by_name.get(posixpath.basename(given))
        if not candidates or "node_modules/" in given:
            return None
        # In a monorepo, the paths start at the package that holds the report.
        for start in (*roots, *_folders_upwards(folder)):
            path = posixpath.normpath(posixpath.join(start, given))
            if path in candidates:
                return path, float("inf")

        # The path is from another machine, or starts at a Go module, a Java package or site-packages.
        installed = installed_path(f"/{given}")
        if installed:
            candidates = [path for path in candidates if f"/{path}".endswith(f"/{installed}")]
        elif roots and not PureWindowsPath(given).anchor:
            given = posixpath.join(roots[0], given)
        ranks = {}
        for path in candidates:
            shared = shared_parts(given.split("/")[::-1], path.split("/")[::-1])
            start = posixpath.join(".", *path.split("/")[:-shared]).removeprefix("./")
            is_whole = shared == len(given.split("/")) or start in _folders_upwards(folder)
            if is_whole or installed or shared > 1:
                ranks[path] = shared, shared_parts(folder.split("/"), path.split("/"))
        best = max(ranks.values(), default=None)
        winners = [path for path, rank in ranks.items() if rank == best]
        if best is None or len(winners) > 1:
            return None
        shared, _ = best
        return winners[0], shared - given.count("/") / 1000  # In a tie, the shorter path is closer.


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
            report = read_report(place)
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


def _from_root(given: str, root: str) -> str:
    path = normalize_path(given)
    root = normalize_path(root)
    if path == root:
        return "."
    return path.removeprefix(f"{root}/")


def _folders_upwards(folder: str) -> list[str]:
    folders = []
    while folder.strip("/."):
        folders.append(folder)
        folder = posixpath.dirname(folder)
    return [*folders, "."]
