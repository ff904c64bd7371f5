"""From a table to a dataset."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from kcojit.arrays import Flags, Floats
from kcojit.durations import DAY
from kcojit.evaluation.dataset import Dataset
from kcojit.evaluation.tables.cells import Column, Sheet, TableError, read_sheet
from kcojit.evaluation.tables.columns import DAYS_TO_FIX, LABEL, TIME
from kcojit.evaluation.tables.dates import read_times
from kcojit.evaluation.tables.numbers import read_numbers
from kcojit.risk.builtin import builtin_scorer
from kcojit.risk.samples import Samples
from kcojit.risk.training import FEATURES
from kcojit.wording import count

_LEAK_AUC = 0.99


def read_table(path: Path) -> Dataset:
    try:
        return _dataset(str(path), read_sheet(path))
    except TableError as error:
        raise TableError(f"{path}: {error}") from error


def _dataset(name: str, sheet: Sheet) -> Dataset:
    columns = dict(sheet.columns)
    dates = columns.pop(TIME, None)
    values = read_numbers(columns)
    labels = _labels(columns[LABEL], values.pop(LABEL))
    times = read_times(dates) if dates else np.arange(len(labels), dtype=float) * DAY

    notes = [f"ignored columns: {', '.join(sheet.ignored)}"] if sheet.ignored else []
    if (days_to_fix := values.pop(DAYS_TO_FIX, None)) is not None and dates:
        values[DAYS_TO_FIX] = days_to_fix[labels]
    notes += [*_mend(values, columns), *_undo_normalising(values)]
    delays = values.pop(DAYS_TO_FIX, None)
    notes += _drop_leaks(values, labels, columns)

    fixed_at = np.full(len(labels), np.inf)
    fixed_at[labels] = times[labels] + (0 if delays is None else delays * DAY)
    now = max(times.max(), fixed_at[labels].max())
    samples = Samples(_with_stand_ins(values), times, fixed_at, float(now))
    return Dataset(
        name,
        samples[np.argsort(times, kind="stable")],
        {metric: direction for metric, direction in FEATURES.items() if metric in values},
        has_dates=dates is not None,
        has_fix_dates=delays is not None,
        notes=notes,
    )


def _labels(column: Column, values: Floats) -> Flags:
    if (odd := np.flatnonzero(~np.isin(values, (0, 1)))).size:
        raise column.fault(column.cells[odd[0]], "is not a label. Write 0 or 1, or remove its row.")
    if values.min() == values.max():
        raise TableError(f"every row has the same '{column.name}'. Give both defective and clean commits.")
    return np.asarray(values == 1)


def _mend(values: dict[str, Floats], columns: Mapping[str, Column]) -> Iterator[str]:
    """Fill the gaps, and raise negative values, which no metric has, to 0."""
    for metric, numbers in list(values.items()):
        name, missing = columns[metric].name, np.isnan(numbers)
        if missing.all():
            if metric == "la":
                raise TableError(f"column '{name}' is empty. Give each commit's lines added.")
            del values[metric]
            yield f"left out '{name}', which is empty"
            continue
        if missing.any():
            numbers[missing] = np.nanmedian(numbers)
            yield f"read {count(missing.sum(), 'missing value')} of '{name}' as its median"
        if (negative := numbers < 0).any():
            numbers[negative] = 0
            yield f"read {count(negative.sum(), 'negative value')} of '{name}' as 0"


def _undo_normalising(values: dict[str, Floats]) -> Iterator[str]:
    """Kamei et al. divide lines added and deleted by the files' total length, `lt` times `nf`."""
    if _are_whole(values["la"]):
        return
    total = values["lt"] * values["nf"] if {"lt", "nf"} <= values.keys() else np.ones(1)
    total[total == 0] = 1
    if _are_whole(values["la"] * total):
        values |= {metric: (values[metric] * total).round() for metric in ("la", "ld") if metric in values}
        yield "multiplied lines added and deleted by the files' length, by which the table had divided them"
    else:
        yield "its lines added are not whole numbers, so that baseline and the built-in model may mislead"


def _are_whole(numbers: Floats) -> bool:
    return bool(np.mean(np.abs(numbers - numbers.round()) <= 1e-3 * numbers.clip(max=100)) >= 0.95)


def _drop_leaks(values: dict[str, Floats], labels: Flags, columns: Mapping[str, Column]) -> Iterator[str]:
    """No honest metric tells the label alone. Lines added stays even so, since the baseline shows it."""
    for metric in [metric for metric in values if metric != "la"]:
        if not 1 - _LEAK_AUC < roc_auc_score(labels, values[metric]) < _LEAK_AUC:
            del values[metric]
            yield f"left out '{columns[metric].name}', which gives the label away"


def _with_stand_ins(values: Mapping[str, Floats]) -> dict[str, Floats]:
    """Lines added stands for new code, and any other missing metric has its usual value."""
    _, norms = builtin_scorer([])
    usual = {metric: np.full(len(values["la"]), median) for metric, median in norms.medians.items()}
    return {**usual, "new_code": values["la"], **values}
