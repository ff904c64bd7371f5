"""Compare the results of red_prs.py with the truth. red_prs/README.md defines each measure."""

import ast
import re
from collections.abc import Iterator, Sequence
from statistics import median

from red_prs_cases import Branch, Case, Clone, Json

# A measure that does not apply to a case is None. Booleans are counted, and numbers give their median.
Scores = dict[str, bool | float | None]

CLEARING_VERDICTS = ("already_failing", "unreliable")
BLAMING_VERDICTS = ("confirmed", "caused_by_change")
MAX_CONFIRMED = 3
HIGH_PROBABILITY = 0.9
MODULE = "<module>"


def score_kcojit(case: Case, clone: Clone, branch: Branch, result: Json) -> Scores:
    """Score the JSON of `explain` or `diagnose`. An empty result is a wrong answer."""
    verdict = result.get("verdict", "suspected")
    confirmed = result.get("confirmed", [])
    is_confirmed = verdict == "confirmed" and any(_is_truth(case, part) for part in confirmed)
    is_first = _is_truth_first(case, result)
    is_innocent = case.kind == "D"
    is_cleared = verdict in CLEARING_VERDICTS

    if is_innocent:
        is_right = is_cleared
        is_false = verdict in BLAMING_VERDICTS
    else:
        is_right = is_first or (is_confirmed and len(confirmed) <= MAX_CONFIRMED)
        # In kind B the truth is not in the diff, and undoing the other half does make the tests pass.
        is_false = is_cleared or (verdict == "confirmed" and not is_confirmed and case.kind != "B")

    is_sure_and_wrong = None
    functions = result.get("functions", [])
    if verdict == "suspected" and functions and functions[0]["probability"] > HIGH_PROBABILITY:
        is_sure_and_wrong = not _is_truth(case, functions[0])

    experiments = result.get("experiments") or {}
    return {
        "right answer": is_right,
        "confirmed, of kinds A, C, E and F": is_confirmed if case.kind in "ACEF" else None,
        "innocent pull requests cleared": is_cleared if is_innocent else None,
        "false verdicts": is_false,
        "right function first": is_first,
        "wrong, of those over 90% with no experiment": is_sure_and_wrong,
        "median test runs": experiments.get("runs"),
        "median seconds of experiments": experiments.get("seconds"),
        **_score_commit(branch, result),
        "no result": not result,
        "innermost frame: right function": _is_frame_right(case, clone, branch, result),
    }


def score_bisect(case: Case, clone: Clone, branch: Branch, result: Json) -> Scores:
    """Score the result of `git bisect run`. An empty result is a wrong answer."""
    commit = result.get("commit")
    is_innocent = branch.guilty is None
    has_choice = len(branch.commits) > 1
    return {
        "bisect: right commit, of guilty branches": (
            commit == branch.guilty if has_choice and not is_innocent else None
        ),
        "bisect: innocent pull requests blamed": commit is not None if is_innocent else None,
        "bisect: median test runs, on branches": result.get("runs") if has_choice else None,
        "bisect: median changed functions to read": len(_changed_functions(clone, commit))
        if commit
        else None,
    }


def format_table(title: str, scored: Sequence[tuple[Case, Scores]]) -> str:
    """Return a Markdown table with a row for each measure, and a column for each kind and for all."""
    columns: dict[str, list[Scores]] = {}
    for case, scores in sorted(scored, key=lambda pair: pair[0].kind):
        columns.setdefault(case.kind, []).append(scores)
    columns["All"] = [scores for _, scores in scored]

    rows = [[title, *columns], ["---", *["--:"] * len(columns)]]
    for measure in columns["All"][0]:
        cells = [_format_cell(measure, column) for column in columns.values()]
        if any(cells):
            rows.append([measure, *cells])

    lines = []
    for label, *cells in rows:
        lines.append(f"| {label:<46} |" + "".join(f" {cell:>10} |" for cell in cells))
    return "\n".join(lines)


def _format_cell(measure: str, column: Sequence[Scores]) -> str:
    values = [value for scores in column if (value := scores[measure]) is not None]
    if not values:
        return ""
    if isinstance(values[0], bool):
        return f"{sum(values)} of {len(values)}"
    return f"{round(median(values), 1):g}"


def _is_truth(case: Case, suspect: Json) -> bool:
    """Tell whether a suspect is the truth. In kind E the file is enough."""
    for truth in case.fields["truth"]:
        if truth["path"] != suspect["path"]:
            continue
        if case.kind == "E" or truth["function"] == suspect["name"].replace(".<locals>", ""):
            return True
    return False


def _is_truth_first(case: Case, result: Json) -> bool:
    """Tell whether the truth is likelier than every other suspect. A tie does not count."""
    best_guilty = best_innocent = 0.0
    for suspect in result.get("files" if case.kind == "E" else "functions", []):
        if _is_truth(case, suspect):
            best_guilty = max(best_guilty, suspect["probability"])
        else:
            best_innocent = max(best_innocent, suspect["probability"])
    return best_guilty > best_innocent


def _score_commit(branch: Branch, result: Json) -> Scores:
    """Score the commit that is named and the one that ranks first, on a branch of several commits."""
    is_named = is_named_right = is_first = None
    if len(branch.commits) > 1:
        if named := result.get("first_bad_commit"):
            is_named_right = named["id"] == branch.guilty
        if branch.guilty:
            is_named = bool(named)
            ranking = result.get("commits", [])
            is_first = bool(ranking) and ranking[0]["id"] == branch.guilty
    return {
        "commit named, of guilty branches": is_named,
        "right, of the commits named on any branch": is_named_right,
        "right commit first, of guilty branches": is_first,
    }


def _is_frame_right(case: Case, clone: Clone, branch: Branch, result: Json) -> bool:
    """Tell whether the first failure's innermost frame in the project is in the truth."""
    failures = result.get("failures", [])
    if not failures:
        return False
    path, line = failures[0].get("path"), failures[0].get("line")
    if not line or all(path != truth["path"] for truth in case.fields["truth"]):
        return False
    names = _function_names(clone, branch.commits[-1], path)
    return _is_truth(case, {"path": path, "name": names.get(line, MODULE)})


def _changed_functions(clone: Clone, commit: str) -> set[tuple[str, str]]:
    """Return the path and name of each function that the commit changes outside the tests."""
    changed = set()
    diff = ["diff", "--no-renames", "--diff-filter=AM", f"{commit}~", commit]
    for path in clone.git_text(*diff, "--name-only", "--", "*.py", ":!tests").splitlines():
        names = _function_names(clone, commit, path)
        patch = clone.git_text(*diff, "--unified=0", "--", path)
        for start, length in re.findall(r"^@@ \S+ \+(\d+),?(\d*) @@", patch, re.MULTILINE):
            # A hunk that only removes lines counts for the line before it.
            for line in range(int(start), int(start) + max(1, int(length or 1))):
                changed.add((path, names.get(line, MODULE)))
    return changed


def _function_names(clone: Clone, commit: str, path: str) -> dict[int, str]:
    """Return the qualified name of the innermost function of each line that is in one."""
    try:
        tree = ast.parse(clone.git("cat-file", "blob", f"{commit}:{path}"))
    except SyntaxError:
        return {}
    return dict(_named_lines(tree, prefix=""))


def _named_lines(parent: ast.AST, prefix: str) -> Iterator[tuple[int, str]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                yield line, prefix + node.name
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _named_lines(node, f"{prefix}{node.name}.")
        else:
            yield from _named_lines(node, prefix)
