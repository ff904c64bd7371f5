"""Measure how well samplers and learners predict defects, compared with lines added alone.

examples:
  kcojit evaluate                                replay nightly training on this history
  kcojit evaluate --learner ensemble network     compare the learners
  kcojit evaluate --data a.csv b.csv.gz --protocol cross-project --sampler all
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kcojit.cli.options import add_format_option, add_revision_argument, print_as
from kcojit.errors import KcojitError
from kcojit.evaluation import ExtraSamplerName, ProtocolName
from kcojit.git.commits import default_branch
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.settings import LearnerName, SamplerName, Settings, load_settings
from kcojit.terminal import columns, warn

if TYPE_CHECKING:
    from kcojit.evaluation.protocols import Dataset

LEARNERS = [name.value for name in LearnerName]
PROTOCOLS = [name.value for name in ProtocolName]
TRAINING_SAMPLERS = [name.value for name in SamplerName]
ALL_SAMPLERS = TRAINING_SAMPLERS + [name.value for name in ExtraSamplerName]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    add_revision_argument(source)
    source.add_argument(
        "--data", nargs="+", action="extend", type=Path, metavar="CSV", help="tables of labelled commits"
    )
    parser.add_argument(
        "--protocol", choices=PROTOCOLS, default=ProtocolName.REPLAY.value, help="default: %(default)s"
    )
    parser.add_argument(
        "--sampler",
        nargs="+",
        action="extend",
        choices=(*ALL_SAMPLERS, "all"),
        metavar="NAME",
        help="any of %(choices)s; default: kco and none",
    )
    parser.add_argument(
        "--learner", nargs="+", action="extend", choices=LEARNERS, help="default: the one that train uses"
    )
    parser.add_argument(
        "--retrainings",
        type=_positive_integer,
        default=8,
        metavar="N",
        help="how many nightly trainings to replay; default: %(default)s",
    )
    add_format_option(parser)


def run(arguments: argparse.Namespace) -> int:
    # Imported late, because --help should not wait for scikit-learn.
    from tqdm import tqdm

    from kcojit.evaluation.evaluate import ModelSpec, evaluate
    from kcojit.evaluation.samplers import sampler_named
    from kcojit.report import evaluation as views

    samplers = arguments.sampler or []
    if "all" in samplers:
        samplers = ALL_SAMPLERS
    for name in samplers:
        sampler_named(name)  # This reports a missing library before the slow work starts.
    if arguments.data:
        datasets = _read_tables(arguments.data)
        settings = Settings()
    else:
        dataset, settings = _read_history(arguments.revision)
        datasets = [dataset]

    specs = []
    for learner in arguments.learner or [settings.learner]:
        for sampler in samplers or [settings.sampler, *TRAINING_SAMPLERS]:
            specs.append(ModelSpec(learner, sampler))
    with tqdm(desc="Evaluating", unit=" models", delay=0.5, leave=False, disable=None) as bar:

        def progress(fits: int) -> Callable[[], object]:
            bar.total = fits
            return bar.update

        evaluation = evaluate(
            datasets, specs, arguments.protocol, retrainings=arguments.retrainings, progress=progress
        )
    print_as(
        arguments.format,
        text=lambda: views.as_text(evaluation, width=columns(sys.stdout)),
        markdown=lambda: views.as_markdown(evaluation),
        json=lambda: views.as_json(evaluation),
    )
    return 0


def _read_tables(paths: list[Path]) -> list["Dataset"]:
    from kcojit.evaluation.tables import read_table

    # With a table given twice, cross-project would test on its own training set.
    distinct = {path.resolve(): path for path in paths}
    return [read_table(path) for path in distinct.values()]


def _read_history(revision: str | None) -> tuple["Dataset", Settings]:
    from kcojit.evaluation.protocols import Dataset

    if revision and revision.lower().endswith((".csv", ".csv.gz")):
        raise KcojitError(f"'{revision}' is a table, not a revision. Put --data before it.")
    repository = Repository.discover(Path.cwd())
    settings = load_settings(repository.root)
    name = revision or default_branch(repository)
    history = mine(repository, name, settings)
    if len(history.history_index.graph) > settings.history_window:
        warn(f"only the newest {settings.history_window:,} commits count, as 'history_window' says.")
    short_name = name.removeprefix("refs/").removeprefix("heads/")
    return Dataset.of_history(short_name, history), settings


def _positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)
