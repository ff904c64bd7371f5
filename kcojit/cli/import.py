"""Turn another tool's per-test coverage into a trace, for `kcojit diagnose`.

examples:
  kcojit import lcov coverage/ --junit report.xml
  kcojit import coverage .coverage --junit report.xml
  kcojit import gzoltar target/site/gzoltar
"""

import argparse
from pathlib import Path

from kcojit.cli.options import add_trace_options, diagnose_hint, run_attempt
from kcojit.report.importing import summary, warnings
from kcojit.terminal import printable, warn
from kcojit.traces.importers.pipeline import KINDS, import_trace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "kcojit import KIND PATH ... [--junit XML ...] [--output DIR] [--job NAME]"
    parser.add_argument("kind", metavar="KIND", choices=KINDS, help="%(choices)s")
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="the coverage")
    parser.add_argument(
        "--junit",
        metavar="XML",
        nargs="+",
        action="extend",
        type=Path,
        help="the same run's JUnit XML reports, or folders of them; not for gzoltar",
    )
    add_trace_options(parser)


def run(arguments: argparse.Namespace) -> int:
    result = import_trace(
        arguments.kind,
        arguments.paths,
        arguments.junit or [],
        output=arguments.output,
        job=arguments.job,
        attempt=run_attempt(),
    )
    for warning in warnings(result):
        warn(warning)
    print(printable(f"{summary(result.trace)} {diagnose_hint(arguments.output)}"))
    return 0
