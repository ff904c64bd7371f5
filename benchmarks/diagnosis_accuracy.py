"""How often the diagnosis ranks a real bug first, how honest its chances are, and what the planner needs.

    python benchmarks/diagnosis_accuracy.py CASES CLONES [--skip-planner]

CASES holds PROJECT/CASE.json.gz: plain traces with four more keys. `faulty` and `changed` give lines by path,
`faulty_functions` lists "path::name", and `buggy_commit` is in the clone CLONES/PROJECT. File priors are
learned from that commit's ancestors, and the weights that score a project are fitted on the other projects.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from diagnosis_baselines import baselines
from diagnosis_cases import Case, Hits, Project, load_project
from diagnosis_planning import OBSERVED, experiment
from diagnosis_weights import Trial, blame, fit_weights

from kcojit.diagnosis.diagnose import diagnose
from kcojit.diagnosis.priors import FITTED, UNIFORM, Weights

BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1)

Fair = Sequence[tuple[Case, Weights]]  # Each case, with weights that never saw its project.


def leave_one_out(projects: Sequence[Project]) -> Fair:
    trials = {
        name: [Trial(case, with_diff=with_diff) for case in cases for with_diff in (False, True)]
        for name, cases, _ in projects
    }

    def fit(some: Sequence[Project]) -> Weights:
        commits = [commit for project in some for commit in project.commits]
        return fit_weights([trial for project in some for trial in trials[project.name]], commits)

    print(f"{'Weights':<40}" + "".join(f"{name:>19}" for name in Weights._fields))
    folds = {project.name: fit([each for each in projects if each is not project]) for project in projects}
    rows = {f"without {name}": weights for name, weights in folds.items()}
    for name, weights in (rows | {"with all": fit(projects), "shipped": FITTED}).items():
        print(f"{name:<40}" + "".join(f"{weight:>19}" for weight in weights))
    by_size, by_risk = (
        np.log(np.concatenate([blame(commits, used * folds[name].risk) for name, _, commits in projects]))
        for used in (0, 1)
    )
    print(
        f"\nOf {len(by_size):,} runs of commits with a defect, the guilty get a geometric mean of "
        f"{np.exp(by_size.mean()):.1%} of the prior by size, {np.exp(by_risk.mean()):.1%} with risk."
    )
    return [(case, folds[project.name]) for project in projects for case in project.cases]


def print_ranks(fair: Fair) -> None:
    rows: dict[tuple[bool, str], list[Hits]] = defaultdict(list)
    claims = []
    for case, weights in fair:
        for method, hits in baselines(case).items():
            rows[method].append(hits)
        rows[False, "kcojit --priors uniform"].append(case.hits(diagnose(case.trace, weights=UNIFORM)))
        for diff in (None, case.diff):
            found = diagnose(case.trace, diff, case.priors, weights)
            claims.append((bool(diff), found.functions[0].probability, case.hits(found)[1]))
            for name, each in (
                ("kcojit without a model", diagnose(case.trace, diff, None, weights)),
                ("kcojit", found),
                ("kcojit, weights fitted on all", diagnose(case.trace, diff, case.priors)),
            ):
                rows[bool(diff), name].append(case.hits(each))
    for with_diff in (False, True):
        heading = f"Ranked first of {len(fair)} bugs, {'with the' if with_diff else 'without a'} diff"
        print(f"\n{heading:<45}{'file':>13}{'function':>13}")
        for name in (name for has_diff, name in rows if has_diff == with_diff):
            wins = np.sum(rows[with_diff, name], 0)
            print(f"{name:<45}" + "".join(f"{won:>5} ({won / len(fair):5.1%})" for won in wins))

    print(f"\n{'Top function right, by its stated chance':<45}{'no diff':>13}{'diff':>13}")
    for low, high in pairwise(BANDS):
        bands = [
            [hit for has_diff, chance, hit in claims if has_diff == with_diff and low < chance <= high]
            for with_diff in (False, True)
        ]
        print(f"{f'{low:.0%} to {high:.0%}':<45}" + "".join(f"{f'{sum(b)} of {len(b)}':>13}" for b in bands))


def print_misled(fair: Fair) -> None:
    columns = ("file first", "function first", "rival named", "rival right", "wrongly sure")
    print(f"\n{'With a diff that':<20}" + "".join(f"{column:>16}" for column in columns))
    for name, is_innocent in (("holds the fault", False), ("misses it", True)):
        results = []
        for case, weights in fair:
            found = diagnose(
                case.trace, case.innocent_diff if is_innocent else case.diff, case.priors, weights
            )
            (file, function), alternative = case.hits(found), found.alternative
            rival_is_right = bool(alternative and f"{alternative.path}::{alternative.name}" in case.functions)
            is_sure = found.functions[0].probability > BANDS[-2] and not alternative
            results.append((file, function, bool(alternative), rival_is_right, is_sure and not function))
        print(f"{name:<20}" + "".join(f"{share:>16.1%}" for share in np.mean(results, 0)))


def print_planning(fair: Fair) -> None:
    print(f"\nobserved  {'priors':<25}precision  recall  tests planned  precision after")
    for observed in OBSERVED:
        rows = defaultdict(list)
        for case, weights in fair:
            for name, figures in experiment(case, weights, observed):
                rows[name].append(figures)
        for name, table in rows.items():
            precision, recall, tests, after = np.mean(table, 0)
            print(f"{observed:>8}  {name:<25}{precision:>9.2f}{recall:>8.2f}{tests:>15.1f}{after:>17.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--skip-planner", action="store_true", help="leave out the slowest table")
    arguments = parser.parse_args()
    folders = sorted({path.parent for path in arguments.cases.glob("*/*.json.gz")})
    if len(folders) < 2:
        parser.error("CASES must hold PROJECT/CASE.json.gz for two projects or more")
    fair = leave_one_out([load_project(folder, arguments.clones) for folder in folders])
    print_ranks(fair)
    print_misled(fair)
    if not arguments.skip_planner:
        print_planning(fair)


if __name__ == "__main__":
    main()
