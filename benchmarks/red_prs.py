"""Score kcojit on red pull requests that are made from real commits.

    python benchmarks/red_prs.py CLONES benchmarks/red_prs [MORE_CASES...]

CLONES holds a spare clone NAME and an environment NAME.env for each project. The clones' work trees are
overwritten. benchmarks/red_prs/README.md describes the cases, the environments and the measures.
"""

import argparse
import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

import red_prs_runs
from red_prs_cases import Branch, Case, Clone, Json, read_cases
from red_prs_scores import Scores, format_table, score_bisect, score_kcojit


def keep_case(case: Case, clone: Clone, branch: Branch, folder: Path) -> None:
    """Write the case's truth and diff, which with a trace are enough to fit priors without the clone."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = {**case.fields, "id": case.id, "corpus": case.corpus, "branch": asdict(branch)}
    (folder / "truth.json").write_text(json.dumps(truth, indent=1), encoding="utf-8")
    (folder / "diff.patch").write_bytes(clone.git("diff", branch.base, branch.commits[-1]))


def get_result(mode: str, case: Case, clone: Clone, branch: Branch, folder: Path) -> Json:
    """Return the result that the folder keeps, or run the case and keep it. It is empty after an error."""
    kept = folder / f"{mode}.json"
    if kept.exists():
        return dict(json.loads(kept.read_text(encoding="utf-8")))

    traces = folder / f"{mode}-traces"
    shutil.rmtree(traces, ignore_errors=True)
    clone.check_out(branch.commits[-1])
    try:
        if mode == "explain":
            result = red_prs_runs.explain(case, clone, branch, traces)
        elif mode == "ranking":
            result = red_prs_runs.rank(case, clone, branch, traces)
        else:
            result = red_prs_runs.bisect(case, clone, branch)
    except red_prs_runs.RunError as error:
        print(f"{case.id}: {error}", file=sys.stderr)
        return {}

    # A run that is killed must not leave half a result.
    partial = kept.with_suffix(".partial")
    partial.write_text(json.dumps(result), encoding="utf-8")
    partial.replace(kept)
    return result


def score_case(case: Case, clone: Clone, modes: list[str], folder: Path) -> Scores:
    branch = clone.make_branch(case)
    keep_case(case, clone, branch, folder)

    scores: Scores = {}
    for mode in modes:
        result = get_result(mode, case, clone, branch, folder)
        if mode == "bisect":
            scores |= score_bisect(case, clone, branch, result)
            continue
        scores |= score_kcojit(case, clone, branch, result)
        outcome = "right" if scores["right answer"] else "wrong"
        if scores["false verdicts"]:
            outcome += ", false verdict"
        print(f"{case.id}: {result.get('verdict', 'no verdict')}, {outcome}", file=sys.stderr)
    return scores


def select_cases(sources: list[Path], patterns: list[str], clones: Path) -> list[Case]:
    cases = []
    for source in sources:
        if not source.exists():
            raise SystemExit(f"{source} does not exist. Give a folder or a file of cases.")
        for case in read_cases(source):
            if any(fnmatchcase(case.id, pattern) for pattern in patterns):
                cases.append(case)
    if not cases:
        raise SystemExit("No case was selected. Check CASES and --only.")

    for project in sorted({case.project for case in cases}):
        clone = Clone(clones / project)
        for path in (clone.folder / ".git", clone.python):
            if not path.exists():
                raise SystemExit(f"{path} does not exist. See benchmarks/red_prs/README.md for the set-up.")
    return cases


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", type=Path)
    parser.add_argument("cases", type=Path, nargs="+", help="a folder or a file of cases")
    parser.add_argument("--ranking-only", action="store_true", help="run trace and diagnose, not explain")
    parser.add_argument("--bisect", action="store_true", help="also score git bisect run")
    parser.add_argument("--only", metavar="GLOB", action="append", help="select cases by id; may be repeated")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="keep results here, and reuse those it has")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    cases = select_cases(arguments.cases, arguments.only or ["*"], arguments.clones)
    modes = ["ranking" if arguments.ranking_only else "explain"]
    if arguments.bisect:
        modes.append("bisect")

    corpora: dict[str, list[tuple[Case, Scores]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(arguments.keep or scratch).absolute()
        for case in cases:
            scores = score_case(case, Clone(arguments.clones / case.project), modes, results / case.id)
            corpora.setdefault(case.corpus, []).append((case, scores))

    everything = []
    for corpus, scored in corpora.items():
        print(format_table(corpus, scored), end="\n\n")
        everything += scored
    if len(corpora) > 1:
        print(format_table("All cases", everything))


if __name__ == "__main__":
    main()
