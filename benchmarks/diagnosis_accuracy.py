"""Fit the diagnosis's weights, and measure how often it is right and how honest its probabilities are.

    python benchmarks/diagnosis_accuracy.py BUGS BUG_CLONES KEPT RED_CLONES

BUGS holds OWNER+NAME/CASE.json.gz: plain traces with four more keys. `faulty` and `changed` give lines by
path, `faulty_functions` lists "path::name", and `buggy_commit` is in the clone BUG_CLONES/OWNER+NAME. File
priors are learned from that commit's ancestors.

KEPT is what `red_prs.py RED_CLONES benchmarks/red_prs --ranking-only --keep KEPT` wrote. Its cases from other
folders are measured, but not fitted on. Every case is scored with weights fitted on the other projects.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from diagnosis_baselines import baselines
from diagnosis_cases import BUG, Case, Hits, ScoredCommit, load_bugs, load_red_pull_request, name_of
from diagnosis_planning import OBSERVED, experiment
from diagnosis_weights import Trial, fit_causes, fit_diff_misleads, fit_lines, outcome_of

from kcojit.diagnosis.priors import FITTED, UNIFORM, Weights
from kcojit.diagnosis.result import Diagnosis

BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
OWN_CORPUS = "benchmarks/red_prs"
ALL = "all"

Folds = Mapping[str, Weights]  # By the project that was left out.
Claims = list[tuple[float, bool]]  # Stated probabilities, and whether each came true.


def fit_folds(cases: Sequence[Case], commits: Mapping[str, Sequence[ScoredCommit]]) -> Folds:
    """Fit without each project in turn, and under the key ALL with all of them."""
    trials = [Trial(case) for case in cases if case.kind == BUG or case.corpus == OWN_CORPUS]
    trials += [Trial(replace(case, diff=None)) for case in cases if case.kind == BUG]
    line_weights = {}
    for project in (*sorted({case.project for case in cases}), ALL):
        history = [commit for name in commits if name != project for commit in commits[name]]
        line_weights[project] = fit_lines([each for each in trials if each.case.project != project], history)

    # The other weights must suit posteriors of projects that the line weights have not seen.
    outcomes = [
        outcome_of(each, *line_weights[each.case.project]) for each in trials if each.case.kind != BUG
    ]
    folds = {}
    for project, (lines, tempering) in line_weights.items():
        others = [outcome for outcome in outcomes if outcome.case.project != project]
        folds[project] = Weights(lines, tempering, fit_diff_misleads(others), fit_causes(others))
    return folds


def print_weights(folds: Folds) -> None:
    columns = {**folds, "shipped": FITTED}
    rows = defaultdict(list)
    for weights in columns.values():
        values = weights.lines._asdict() | weights._asdict() | weights.causes._asdict()
        for name, value in values.items():
            if not isinstance(value, tuple):
                rows[name].append(value)
    _print_row("Weights, fitted without", list(columns))
    for name, row in rows.items():
        _print_row(name, row)


def print_red_pull_requests(title: str, results: Sequence[tuple[Case, Diagnosis]]) -> None:
    """Print the measures of red_prs/README.md, and some more."""
    rows: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for case, found in results:
        for measure, value in _measures(case, found).items():
            rows[measure][case.kind].append(value)
            rows[measure][ALL].append(value)
    kinds = [*sorted({case.kind for case, _ in results}), ALL]
    print()
    _print_row(title, kinds)
    for measure, by_kind in sorted(rows.items()):
        _print_row(measure, [_fraction(by_kind[kind]) for kind in kinds])


def _measures(case: Case, found: Diagnosis) -> dict[str, bool]:
    is_file_first, is_function_first = case.hits(found)
    measures = {"right function first": is_file_first if case.kind == "E" else is_function_first}
    measures["not this change, over 50%"] = (found.not_this_change or 0) > 0.5
    if found.functions:
        best = found.functions[0]
        measures["<module> first"] = best.name == "<module>"
        if best.probability > BANDS[-2]:
            measures["wrong, of those over 90%"] = name_of(best) not in case.functions
    if found.alternative:
        measures["right, of the alternatives named"] = name_of(found.alternative) in case.functions
    if found.stale_uses:
        names = {f"{use.path}::{use.function}".replace(".<locals>", "") for use in found.stale_uses}
        measures["right, of those with a stale use"] = not names.isdisjoint(case.functions)
    if len(found.suspect_commits) > 1:
        if case.commit:
            measures["right commit first"] = found.suspect_commits[0].id == case.commit
        if found.suspect_commit:
            measures["right, of the commits named"] = found.suspect_commit.id == case.commit
    return measures


def print_bugs(bugs: Sequence[Case], folds: Folds) -> dict[str, Claims]:
    rows: dict[str, list[Hits]] = defaultdict(list)
    claims: dict[str, Claims] = defaultdict(list)
    for bug in bugs:
        weights = folds[bug.project]
        for method, hits in baselines(bug).items():
            rows[method].append(hits)
        rows["no diff: --priors uniform"].append(bug.hits(replace(bug, diff=None).diagnose(UNIFORM)))
        for label, case in (("no diff", replace(bug, diff=None)), ("diff", bug)):
            rows[f"{label}: kcojit without a model"].append(
                bug.hits(replace(case, priors={}).diagnose(weights))
            )
            found = case.diagnose(weights)
            rows[f"{label}: kcojit"].append(bug.hits(found))
            claims[f"bugs, {label}"].append((found.functions[0].probability, bug.hits(found)[1]))
        rows["diff without the fault: kcojit"].append(bug.hits(bug.without_fault_in_diff().diagnose(weights)))

    print()
    _print_row(f"Ranked first, of {len(bugs)} bugs", ["file", "function"])
    for method, table in sorted(rows.items()):
        _print_row(method, [f"{count} ({count / len(bugs):.0%})" for count in np.sum(table, axis=0)])
    return claims


def print_calibration(claims: Mapping[str, Claims]) -> None:
    bands = list(pairwise(BANDS))
    print()
    _print_row("Right, by stated probability", [f"{low:.0%} to {high:.0%}" for low, high in bands])
    for name, pairs in claims.items():
        cells = []
        for low, high in bands:
            cells.append(_fraction([is_right for stated, is_right in pairs if low < stated <= high]))
        _print_row(name, cells)


def print_planning(bugs: Sequence[Case], folds: Folds) -> None:
    print()
    _print_row("Tests observed, and priors", ["precision", "recall", "planned", "after"])
    for observed in OBSERVED:
        rows = defaultdict(list)
        for bug in bugs:
            for name, figures in experiment(bug, folds[bug.project], observed):
                rows[name].append(figures)
        for name, table in rows.items():
            _print_row(f"{observed}, {name}", [f"{mean:.2f}" for mean in np.mean(table, axis=0)])


def report(cases: Sequence[Case], folds: Folds) -> None:
    print_weights(folds)
    results = [(case, case.diagnose(folds[case.project])) for case in cases if case.kind != BUG]
    for corpus in sorted({case.corpus for case, _ in results}):
        print_red_pull_requests(corpus, [(case, found) for case, found in results if case.corpus == corpus])

    claims = print_bugs([case for case in cases if case.kind == BUG], folds)
    for case, found in results:
        if found.functions:
            best = found.functions[0]
            claims["pull requests: first function"].append(
                (best.probability, name_of(best) in case.functions)
            )
        claims["pull requests: first file"].append((found.files[0].probability, case.hits(found)[0]))
        claims["pull requests: not this change"].append((found.not_this_change or 0, case.kind == "D"))
    print_calibration(claims)


def _fraction(values: Sequence[bool]) -> str:
    return f"{sum(values)} of {len(values)}" if values else ""


def _print_row(label: str, cells: Sequence[object]) -> None:
    print(f"{label:<48}" + "".join(f"{cell!s:>12}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("bugs", "bug_clones", "kept", "red_clones"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--cache", metavar="DIR", type=Path, help="keep the file priors here, and reuse them")
    parser.add_argument("--planner", action="store_true", help="also measure the planner, which is slow")
    arguments = parser.parse_args()

    cases = []
    commits = {}
    with tempfile.TemporaryDirectory() as scratch:
        cache = arguments.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for folder in sorted({path.parent for path in arguments.bugs.glob("*/*.json.gz")}):
            bugs, history = load_bugs(folder, arguments.bug_clones, cache)
            cases += bugs
            commits[bugs[0].project] = history
    for result in sorted(arguments.kept.glob("*/ranking.json")):
        cases.append(load_red_pull_request(result.parent, arguments.red_clones))
    if len(commits) < 2 or not any(case.corpus == OWN_CORPUS for case in cases):
        parser.error(f"BUGS must hold two projects or more, and KEPT the cases of {OWN_CORPUS}")

    folds = fit_folds(cases, commits)
    report(cases, folds)
    if arguments.planner:
        print_planning([case for case in cases if case.kind == BUG], folds)


if __name__ == "__main__":
    main()
