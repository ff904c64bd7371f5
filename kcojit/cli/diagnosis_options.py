"""What the commands that diagnose share: what is suspected before any test."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kcojit.diagnosis.checkout import diff_since, kind_overrides, own_work
from kcojit.diagnosis.diagnose import Diff, diagnose
from kcojit.diagnosis.priors import FITTED, UNIFORM
from kcojit.diagnosis.result import Diagnosis
from kcojit.errors import KcojitError
from kcojit.git.diffs import MAX_BYTES, DiffError, parse_diff
from kcojit.git.repository import Repository
from kcojit.risk.store import LoadedModel, load_newest
from kcojit.terminal import warn
from kcojit.traces.trace import Trace


def add_prior_options(parser: argparse.ArgumentParser) -> None:
    prior = parser.add_mutually_exclusive_group()
    prior.add_argument("--base", metavar="REV", help="suspect what changed since the code forked from REV")
    prior.add_argument("--diff", metavar="FILE", help="suspect what this unified diff changes; - for stdin")
    prior.add_argument("--no-diff", action="store_true", help="suspect changed lines no more than others")
    parser.add_argument(
        "--priors",
        choices=("learned", "uniform"),
        default="learned",
        help="uniform lets the tests' verdicts alone decide (default: %(default)s)",
    )


def diagnoser(
    arguments: argparse.Namespace, repository: Repository | None, trace: Trace
) -> Callable[[Trace], Diagnosis]:
    """For `trace`, and for any other of the same source."""
    is_learned = arguments.priors == "learned"
    stored = load_newest(repository) if repository and is_learned else LoadedModel(None, "none")
    for problem in stored.problems:
        warn(problem)
    diff = None
    if not is_learned:
        if arguments.diff is not None or arguments.base is not None:
            warn("'--priors uniform' ignores the changes, so only the test results count.")
    elif arguments.diff is not None:
        diff = _saved_diff(arguments.diff, trace)
    elif arguments.base is not None:
        diff = diff_since(repository or Repository.discover(Path.cwd()), trace, arguments.base, stored)
    elif repository and not arguments.no_diff:
        diff = own_work(repository, trace, stored)
    file_priors = stored.model.file_priors if stored.model else None
    weights = FITTED if is_learned else UNIFORM
    overrides = kind_overrides(repository, trace) if repository else {}
    return partial(diagnose, diff=diff, file_priors=file_priors, weights=weights, overrides=overrides)


def _saved_diff(name: str, trace: Trace) -> Diff:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            changes = parse_diff(file.read(MAX_BYTES + 1), trace.files)
    except OSError as error:
        raise KcojitError(f"cannot read {name}: {error.strerror}. Give --diff a unified diff.") from error
    except DiffError as error:
        raise KcojitError(f"{name}: {error}") from error
    if not changes.keys() & trace.files.keys():
        warn(f"{name} changes no file that the tests ran. Its paths must start at the repository's root.")
    return Diff(changes, "the changes in the diff")
