"""An evaluation as terminal text, Markdown and JSON."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from kcojit.evaluation import ProtocolName
from kcojit.evaluation.evaluate import LINES_ADDED, Evaluation, Group, ModelScores, ModelSpec, SetResult
from kcojit.evaluation.measures import auc_gain_margin
from kcojit.report import markdown
from kcojit.terminal import printable
from kcojit.wording import count, percent

METHODS: dict[str, str] = {
    ProtocolName.REPLAY: "Replay of nightly training: each commit of the later half is scored by a "
    "model that knew only the commits and fixes of earlier days.",
    ProtocolName.HOLDOUT: "Holdout: one model learns from the first 70% of the commits, "
    "and is tested on the rest.",
    ProtocolName.TEN_FOLD: "Stratified 10-fold: each tenth is scored by a model of the other nine. "
    "It learns from later commits too, which no real model can.",
    ProtocolName.CROSS_PROJECT: "Cross-project: each set is scored by a model of each other set in turn.",
    ProtocolName.TIMEWISE: "Timewise: models learn from two periods, with today's labels, "
    "skip two, and are tested on the next two.",
}
LEGEND = (
    "A model is a learner and a sampler. AUC is how often a defective commit outranks a clean one (0.5 is "
    "chance), and Same-size is that among commits of similar size. F1, accuracy and MCC flag commits above "
    "the score that suited the training commits best. Calib. is the probabilities' mean error. Top 10% is "
    "the share of defects in the riskiest tenth of commits. Density is the share of balanced training "
    "values that are not zero."
)

ScoresByModel = Mapping[ModelSpec, ModelScores]

_HEADER = (
    "Model",
    "AUC",
    "Same-size",
    "PR-AUC",
    "F1",
    "Acc.",
    "MCC",
    "Calib.",
    "Top 10%",
    "Top 20%",
    "Density",
)
_PROSE_WIDTH = 100
_GAP = "  "


def as_text(evaluation: Evaluation, *, width: int) -> str:
    wrapper = textwrap.TextWrapper(min(width, _PROSE_WIDTH), break_long_words=False, break_on_hyphens=False)

    def wrap(text: str) -> str:
        return "\n".join(map(printable, wrapper.wrap(text)))

    return "\n\n".join(_blocks(evaluation, printable, wrap, partial(_aligned, width=width)))


def as_markdown(evaluation: Evaluation) -> str:
    return "\n\n".join(_blocks(evaluation, markdown.code, str, partial(markdown.table, _HEADER)))


def as_json(evaluation: Evaluation) -> dict[str, object]:
    sets = [_set_as_json(result) for result in evaluation.sets]
    groups = [_group_as_json(group) for group in evaluation.groups]
    return {"protocol": evaluation.protocol, "sets": sets, "groups": groups}


def ahead_or_behind(result: SetResult) -> str:
    """Return the words that compare the first model with lines added."""
    return "behind" if result.auc_gain < 0 else "ahead of"


def _describe_set(result: SetResult) -> str:
    dataset = result.dataset
    trials = result.predictions[LINES_ADDED]
    if len(trials) > 1:
        tested = f"Means of {len(trials)} trials"
    else:
        labels = trials[0].labels
        tested = f"Tested on {len(labels):,}, with {count(labels.sum(), 'known defect')}"
    return f"{dataset.size}, {percent(dataset.defect_rate)} defective. {tested}."


def _describe_group(group: Group) -> str:
    sets = count(len(group.sets), "set")
    if group.name == "all":
        return f"Mean of all {sets}."
    return f"Mean of {sets} with {group.name}."


def _conclusion(result: SetResult) -> str:
    """Say whether the first model ranks better than lines added, and whether chance could explain that."""
    gap = abs(result.auc_gain)
    sentence = f"'{result.first}' is {gap:.3f} AUC {ahead_or_behind(result)} lines added alone"
    trials = result.predictions[result.first]
    if len(trials) > 1:
        return f"{sentence}."
    margin = auc_gain_margin(trials[0])
    significance = "more than chance explains" if gap > margin else "which may be chance"
    return f"{sentence}, {significance} (95% margin: {margin:.3f})."


def _set_as_json(result: SetResult) -> dict[str, object]:
    dataset = result.dataset
    return {
        "name": dataset.name,
        "commits": len(dataset.samples),
        "defects": int(dataset.samples.labels.sum()),
        "features": list(dataset.features),
        "notes": list(result.notes),
        "models": _models_as_json(result.by_model),
    }


def _group_as_json(group: Group) -> dict[str, object]:
    names = [result.dataset.name for result in group.sets]
    return {"name": group.name, "sets": names, "models": _models_as_json(group.by_model)}


def _models_as_json(by_model: ScoresByModel) -> list[dict[str, object]]:
    models = []
    for spec, scores in by_model.items():
        models.append({**spec._asdict(), **scores.measures._asdict(), "density": scores.density})
    return models


def _blocks(
    evaluation: Evaluation,
    quote: Callable[[str], str],
    paragraph: Callable[[str], str],
    table: Callable[[list[Sequence[str]]], str],
) -> Iterator[str]:
    yield paragraph(METHODS[evaluation.protocol])
    for result in evaluation.sets:
        yield paragraph(f"{quote(result.dataset.name)}: {_describe_set(result)}")
        yield table(_rows(result.by_model))
        yield paragraph(_conclusion(result))
        if result.notes:
            yield "\n".join(paragraph(f"- {quote(note)}") for note in result.notes)
    for group in evaluation.groups:
        yield paragraph(_describe_group(group))
        yield table(_rows(group.by_model))
    yield paragraph(LEGEND)


def _rows(by_model: ScoresByModel) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = []
    for spec, scores in by_model.items():
        *figures, caught_at_10, caught_at_20 = scores.measures
        density = "-" if scores.density is None else f"{scores.density:.3f}"
        cells = [f"{figure:.3f}" for figure in figures]
        rows.append([str(spec), *cells, f"{caught_at_10:.0%}", f"{caught_at_20:.0%}", density])
    return rows


def _aligned(rows: list[Sequence[str]], width: int) -> str:
    """Return an aligned table. Columns beyond `width` go to another table below, with the names again."""
    names, *columns = zip(_HEADER, *rows, strict=True)
    name_column = [name.ljust(max(map(len, names))) for name in names]
    tables = [name_column]
    for column in columns:
        cells = [_GAP + cell.rjust(max(map(len, column))) for cell in column]
        if len(tables[-1][0] + cells[0]) > width and tables[-1] is not name_column:
            tables.append(name_column)
        tables[-1] = [line + cell for line, cell in zip(tables[-1], cells, strict=True)]
    return "\n\n".join("\n".join(table) for table in tables)
