"""Replays merged pull requests: python benchmarks/pull_requests.py [--save FOLDER] CLONE...

The replay takes each repository's last 300 pull requests that are over a year older than its tip. Each
hundred is scored by a model that knows only the commits and the fixes from before the first of them.
A pull request is blamed if any later fix, up to the tip, points at one of its commits.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kcojit.git.blobs import open_files
from kcojit.git.changes import read_changes
from kcojit.git.repository import Repository
from kcojit.history.metrics import MetricsCalculator
from kcojit.history.mining import History, mine
from kcojit.history.paths import FileKind
from kcojit.history.pull_requests import MergedPull, merged_pulls
from kcojit.review.fix_candidates import find_candidates
from kcojit.review.undone_fixes import find_undone_fixes
from kcojit.risk.model import ScoreDistribution
from kcojit.risk.pull_requests import measure_past_pulls, scored_changes
from kcojit.risk.samples import samples_of, samples_of_pulls
from kcojit.risk.scoring import Scale
from kcojit.risk.training import fit, fit_pull_norms
from kcojit.settings import Settings
from kcojit.wording import YEAR

PULLS = 300
PULLS_PER_MODEL = 100
SIMILAR_SIZES = 10  # How many other pull requests of its repository each one is compared with.


class Replayed(NamedTuple):
    repository: str
    id: str
    is_blamed: bool
    lines: int  # Added, in any file.
    source_lines: int
    is_scored: bool
    probability: float
    percentile: float
    level: str
    undone: list[tuple[str, str, tuple[int, int]]]  # The fix, the path and the old lines of each finding.

    @property
    def gets_comment(self) -> bool:
        return self.level != "low" or bool(self.undone)


def scale_at(repository: Repository, history: History, first: MergedPull) -> Scale:
    """Return the scale of a model that was trained just before the pull request `first` was merged."""
    moment = first.squashed.time
    samples = samples_of(history).as_known_at(moment)
    predictor = fit(samples, Settings())
    past = [commit for commit in history.commits if commit.time < moment]
    pulls = measure_past_pulls(repository, past, history.history_index)
    if not pulls:
        return Scale(predictor, ScoreDistribution.of(predictor, samples.columns))
    norms = fit_pull_norms(predictor, pulls, replace(samples_of_pulls(history, pulls.scored), now=moment))
    return Scale(norms.calibrated(predictor), norms.distribution, "pull request")


def replay(clone: Path) -> Iterator[Replayed]:
    repository = Repository.discover(clone)
    history = mine(repository)
    index = history.history_index
    messages = {commit.id: commit.message for commit in history.commits}
    end = history.commits[-1].time - YEAR
    old_enough = (pull for pull in merged_pulls(history.commits, index.graph) if pull.squashed.time < end)
    pulls = sorted(islice(old_enough, PULLS), key=lambda pull: pull.squashed.time)
    pairs = [(pull.squashed.id, pull.squashed.parents[0]) for pull in pulls]
    with open_files(repository) as files:
        calculator = MetricsCalculator(index, files)
        for number, (pull, changes) in enumerate(zip(pulls, read_changes(repository, pairs), strict=True)):
            if number % PULLS_PER_MODEL == 0:
                scale = scale_at(repository, history, pull)
            counted = scored_changes(changes, files)
            metrics = calculator.measure_only(pull.squashed, counted)
            score = scale.score(pull.squashed, metrics)
            source = [change for change in counted if calculator.kind(change) is FileKind.SOURCE]
            candidates = find_candidates(index, pull.squashed, source)
            undone = find_undone_fixes(
                repository, source, candidates, [messages[id] for id in pull.commit_ids]
            )
            fixes = {fix for id in pull.commit_ids for fix in history.fixes_by_cause.get(id, ())}
            yield Replayed(
                repository=clone.name,
                id=pull.squashed.id,
                is_blamed=bool(fixes.difference(pull.commit_ids)),
                lines=sum(change.line_counts()[0] for change in changes),
                source_lines=metrics.source_la,
                is_scored=bool(metrics.source_nf),
                probability=score.probability,
                percentile=score.percentile,
                level=score.level,
                undone=[(found.fix.id, found.path, found.old_lines) for found in undone],
            )


def blamed_among_largest(by_repository: Sequence[Sequence[Replayed]], size: str) -> int:
    """Count the blamed ones if each repository gets as many comments as kcojit gives it, on its largest."""
    blamed = 0
    for pulls in by_repository:
        comments = sum(pull.gets_comment for pull in pulls)
        largest = sorted(pulls, key=lambda pull: -getattr(pull, size))[:comments]
        blamed += sum(pull.is_blamed for pull in largest)
    return blamed


def show(name: str, by_repository: Sequence[Sequence[Replayed]]) -> None:
    pulls = [pull for group in by_repository for pull in group]
    blamed = [pull for pull in pulls if pull.is_blamed]
    shares = [
        np.mean([pull.gets_comment for pull in pulls]),
        np.mean([pull.gets_comment for pull in blamed]),
        blamed_among_largest(by_repository, "lines") / max(len(blamed), 1),
        blamed_among_largest(by_repository, "source_lines") / max(len(blamed), 1),
        np.mean([bool(pull.undone) for pull in pulls]),
        np.mean([pull.probability for pull in pulls]),
        len(blamed) / len(pulls),
    ]
    print(f"{name:<14}{len(pulls):>10}" + "".join(f"{share:>10.1%}" for share in shares), flush=True)


def show_later_fixes(by_repository: Sequence[Sequence[Replayed]]) -> None:
    """Print how often a change that undoes a fix is blamed, beside others of the same size."""
    own = []
    similar = []
    for pulls in by_repository:
        others = [pull for pull in pulls if pull.is_scored and not pull.undone]
        for pull in pulls:
            if pull.undone:
                distances = np.abs(
                    np.log1p([other.source_lines for other in others]) - np.log1p(pull.source_lines)
                )
                nearest = distances.argsort(kind="stable")[:SIMILAR_SIZES]
                own.append(pull.is_blamed)
                similar.append(np.mean([others[row].is_blamed for row in nearest]))
    print(
        f"{sum(own)} of {len(own)} that undo a fix are blamed, and {np.mean(similar):.1%} of the same size."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--save", type=Path, help="a folder for each repository's results, as JSON")
    arguments = parser.parse_args()
    columns = ("pulls", "comments", "of blamed", "largest", "by source", "undoes", "predicted", "blamed")
    print(" " * 14 + "".join(f"{column:>10}" for column in columns))
    results = []
    for clone in arguments.clones:
        results.append(list(replay(clone)))
        show(clone.name, results[-1:])
        if arguments.save:
            rows = [pull._asdict() for pull in results[-1]]
            (arguments.save / f"{clone.name}.json").write_text(json.dumps(rows))
    show("all", results)
    show_later_fixes(results)


if __name__ == "__main__":
    main()
