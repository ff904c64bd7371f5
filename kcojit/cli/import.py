"""Turn another tool's per-test coverage into a trace, for `kcojit diagnose`.

examples:
  kcojit import lcov coverage/ --junit report.xml
  kcojit import coverage .coverage --junit report.xml
  kcojit import gzoltar target/site/gzoltar
"""

import argparse
import gzip
import json
from collections.abc import Sequence
from pathlib import Path

from kcojit.cli.trace_options import add_output_options, attempt, invitation
from kcojit.errors import KcojitError
from kcojit.files import write_atomically
from kcojit.report.importing import doubts, summary
from kcojit.report.terminal import printable, warn
from kcojit.traces.folder import JobFiles
from kcojit.traces.importers import coverage_py, lcov
from kcojit.traces.importers.document import as_plain
from kcojit.traces.importers.gzoltar import read_gzoltar
from kcojit.traces.importers.junit import read_junit
from kcojit.traces.importers.matching import Matches, match
from kcojit.traces.importers.model import Coverage, Observation
from kcojit.traces.importers.sources import Sources
from kcojit.traces.reading import parse_trace
from kcojit.traces.site import Site

_READERS = {"lcov": (lcov.read_lcov, lcov.CURE), "coverage": (coverage_py.read_coverage_py, coverage_py.CURE)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "kcojit import KIND PATH ... [--junit XML ...] [--output DIR] [--job NAME]"
    parser.add_argument("kind", metavar="KIND", choices=(*_READERS, "gzoltar"), help="%(choices)s")
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="the coverage")
    parser.add_argument(
        "--junit",
        metavar="XML",
        nargs="+",
        action="extend",
        type=Path,
        help="the same run's JUnit XML reports, or folders of them; not for gzoltar",
    )
    add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    matches, coverage = _read(arguments.kind, arguments.paths, arguments.junit)
    site = Site.current()
    sources = Sources(site)
    # A failure without coverage must still show in the diagnosis.
    observations = [*matches.observations, *(Observation(case, {}) for case in matches.unmeasured)]
    document = as_plain(observations, coverage, sources)
    if not any(test["lines"] for test in document["tests"]):
        raise KcojitError(f"no test ran a file of {sources.root}. Import in the project that was tested.")
    origin = {"commit": site.commit, "job": arguments.job, "attempt": attempt()}
    content = json.dumps(origin | document).encode()
    trace = parse_trace(content, "the import")  # Past a trace's limits, it must replace nothing.

    files = JobFiles(arguments.output, arguments.job)
    files.make_folder()
    write_atomically(files.imported, gzip.compress(content, 6, mtime=0))
    for path in set(files.existing()) - {files.imported}:
        path.unlink(missing_ok=True)
    for doubt in doubts(matches, trace, missing=[path for path in trace.files if not sources.holds(path)]):
        warn(doubt)
    print(printable(f"{summary(trace)} {invitation(arguments.output)}"))
    return 0


def _read(kind: str, paths: Sequence[Path], reports: Sequence[Path] | None) -> tuple[Matches, Coverage]:
    if kind == "gzoltar":
        if reports or paths[1:]:
            raise KcojitError("GZoltar's report has its own verdicts. Name its one folder, without --junit.")
        observations, coverage = read_gzoltar(paths[0])
        return Matches(observations, [], [], 0), coverage
    if not reports:
        raise KcojitError("coverage does not tell which tests failed. Add --junit and the run's JUnit XML.")
    read, cure = _READERS[kind]
    coverage, cases = read(paths), read_junit(reports)
    matches = match(coverage, cases)
    if len(coverage.by_label) < 2 and (matches.groups or not matches.observations):
        raise KcojitError(f"the coverage in {paths[0]} is not per test. {cure}")
    if not matches.observations:
        raise KcojitError(
            f"no name in the coverage, such as '{matches.strays[0][:80]}', fits one test in the report, "
            f"such as '{cases[0].name[:80]}'. {cure}"
        )
    return matches, coverage
