"""Turning a CSV table of labelled commits into a dataset.

Only the columns named here are read, so no other column can leak the label.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from kcojit.arrays import Flags, Floats
from kcojit.evaluation.csv_columns import TableError, read_cells, read_numbers, read_times, refuse_cells
from kcojit.evaluation.protocols import Dataset
from kcojit.risk.model_file import builtin_scorer
from kcojit.risk.samples import FEATURES, Samples
from kcojit.wording import DAY, count

MAX_METRIC_AUC = 0.99  # A metric that predicts this well alone has leaked the label.
LABEL = "buggy"
TIME = "time"
DAYS_TO_FIX = "daystofix"

# Where a table has several of a column's names, the earlier one wins: beside `arexp`, `rexp` is a reviewer's.
_NAMES = {
    LABEL: "buggy bug containsbug isbuggy isbuggycommit defective defect target label",
    TIME: "time timestamp authordateunixtimestamp authordate commitdate committerdate date",
    DAYS_TO_FIX: "daystofix",
    "ns": "ns",
    "nd": "nd nm",
    "nf": "nf",
    "entropy": "entropy entrophy ent",
    "la": "la linesadded",
    "ld": "ld linesdeleted",
    "lt": "lt",
    "fix": "fix isfix",
    "ndev": "ndev",
    "age": "age pd",
    "nuc": "nuc npt",
    "exp": "aexp exp",
    "rexp": "arexp rexp",
    "sexp": "asexp sexp",
}


def read_table(path: Path) -> Dataset:
    """Read a `.csv` or `.csv.gz` file that has a row for each commit."""
    try:
        columns, ignored = _read_columns(path)
        return _build_dataset(str(path), columns, ignored)
    except TableError as error:
        raise TableError(f"{path}: {error}") from error


def _normalise(name: str) -> str:
    """Remove the case, spaces and punctuation from a column's name."""
    return re.sub(r"[\W_]", "", name.casefold())


def _find_columns(header: list[str]) -> dict[str, str]:
    """Map our name for each known column to its name in the header."""
    spellings = {_normalise(name): name for name in header}
    found = {}
    for ours, aliases in _NAMES.items():
        for alias in aliases.split():
            if alias in spellings:
                found[ours] = spellings[alias]
                break
    return found


def _is_header(cells: list[str]) -> bool:
    return {"la", LABEL} <= _find_columns(cells).keys()


def _read_columns(path: Path) -> tuple[dict[str, pd.Series], list[str]]:
    """Return the text of the known columns, by our names, and the names of the other columns."""
    cells = read_cells(path, _is_header)
    if cells is None:
        raise TableError(
            "no header names both lines added ('la') and a label ('buggy' or 'bug'). "
            "Use those column names, and separate them by commas, semicolons or tabs."
        )
    if cells.empty:
        raise TableError("no rows follow its header. Give a table with a row for each commit.")

    header = list(cells.columns)
    normalised = [_normalise(name) for name in header]
    found = _find_columns(header)
    columns = {}
    for ours, name in found.items():
        if normalised.count(_normalise(name)) > 1:
            raise TableError(f"two columns are named '{name}'. Keep one.")
        is_absent = cells[name].isna()
        if is_absent.any():
            line = is_absent.idxmax()
            raise TableError(
                f"line {line}: the header has {len(header)} cells and this has {cells.loc[line].count()}. "
                "Remove the line if it is not a commit."
            )
        columns[ours] = cells[name].astype(object)
    ignored = [name for name in header if name and name not in found.values()]
    return columns, ignored


def _build_dataset(name: str, columns: dict[str, pd.Series], ignored: list[str]) -> Dataset:
    dates = columns.pop(TIME, None)
    values = read_numbers(columns)
    labels = _check_labels(columns[LABEL], values.pop(LABEL))
    days_to_fix = values.pop(DAYS_TO_FIX, None)
    if dates is None:
        times = np.arange(len(labels), dtype=float) * DAY
    else:
        times = read_times(dates)
        if days_to_fix is not None:
            values[DAYS_TO_FIX] = days_to_fix[labels]

    notes = []
    if ignored:
        notes.append(f"ignored columns: {', '.join(ignored)}")
    notes += _fix_bad_values(values, columns)
    notes += _undo_normalising(values)
    delays = values.pop(DAYS_TO_FIX, None)
    notes += _drop_leaks(values, labels, columns)

    fixed_at = np.where(labels, times, np.inf)
    if delays is not None:
        fixed_at[labels] += delays * DAY
    now = max(times.max(), fixed_at[labels].max())
    samples = Samples(_with_defaults(values), times, fixed_at, float(now))
    return Dataset(
        name,
        samples[np.argsort(times, kind="stable")],
        {metric: direction for metric, direction in FEATURES.items() if metric in values},
        has_dates=dates is not None,
        has_fix_dates=delays is not None,
        notes=notes,
    )


def _check_labels(column: pd.Series, values: Floats) -> Flags:
    is_label = pd.Series(values, index=column.index).isin((0, 1))
    refuse_cells(column, ~is_label, "is not a label. Write 0 or 1, or remove its row.")
    if values.min() == values.max():
        raise TableError(f"every row has the same '{column.name}'. Give both defective and clean commits.")
    return np.asarray(values == 1)


def _fix_bad_values(values: dict[str, Floats], columns: Mapping[str, pd.Series]) -> list[str]:
    """Replace missing values by the median and negative values by 0. Return notes on what changed."""
    notes = []
    for metric, numbers in list(values.items()):
        name = columns[metric].name
        missing = np.isnan(numbers)
        if missing.all():
            if metric == "la":
                raise TableError(f"column '{name}' is empty. Give each commit's lines added.")
            del values[metric]
            notes.append(f"left out '{name}', which is empty")
            continue
        if missing.any():
            numbers[missing] = np.nanmedian(numbers)
            notes.append(f"read {count(missing.sum(), 'missing value')} of '{name}' as its median")
        negative = numbers < 0
        if negative.any():
            numbers[negative] = 0
            notes.append(f"read {count(negative.sum(), 'negative value')} of '{name}' as 0")
    return notes


def _undo_normalising(values: dict[str, Floats]) -> list[str]:
    """Restore lines added and deleted, which Kamei et al. divide by `lt` times `nf`. Return notes."""
    if _are_whole(values["la"]):
        return []
    total_length = np.ones(1)
    if "lt" in values and "nf" in values:
        total_length = values["lt"] * values["nf"]
        total_length[total_length == 0] = 1
    if not _are_whole(values["la"] * total_length):
        return ["its lines added are not whole numbers, so that baseline and the built-in model may mislead"]
    for metric in ("la", "ld"):
        if metric in values:
            values[metric] = (values[metric] * total_length).round()
    return ["multiplied lines added and deleted by the files' length, by which the table had divided them"]


def _are_whole(numbers: Floats) -> bool:
    """Tell whether nearly all the numbers are whole, apart from rounding errors."""
    tolerance = 1e-3 * numbers.clip(max=100)
    is_whole = np.abs(numbers - numbers.round()) <= tolerance
    return bool(is_whole.mean() >= 0.95)


def _drop_leaks(values: dict[str, Floats], labels: Flags, columns: Mapping[str, pd.Series]) -> list[str]:
    """Remove each metric that predicts the label alone. Return notes on what was removed."""
    notes = []
    for metric in list(values):
        if metric == "la":  # It is the baseline, so the result shows its AUC.
            continue
        auc = roc_auc_score(labels, values[metric])
        if max(auc, 1 - auc) >= MAX_METRIC_AUC:
            del values[metric]
            notes.append(f"left out '{columns[metric].name}', which gives the label away")
    return notes


def _with_defaults(values: Mapping[str, Floats]) -> dict[str, Floats]:
    """Add the metrics that the built-in model needs: lines added as new code, and medians for the rest."""
    _, distribution = builtin_scorer([])
    rows = len(values["la"])
    defaults = {metric: np.full(rows, median) for metric, median in distribution.medians.items()}
    return {**defaults, "new_code": values["la"], **values}
