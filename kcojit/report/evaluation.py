"""An evaluation as terminal text, Markdown and JSON."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from kcojit.evaluation.evaluate import LINES_ADDED, Evaluation, Group, ModelScores, ModelSpec, SetResult
from kcojit.evaluation.measures import lead_margin
from kcojit.report import markdown
from kcojit.terminal import printable
from kcojit.wording import count, percent

METHODS = {
    "replay": "Replay of nightly training: each commit of the later half is scored by a model "
    "that knew only the commits and fixes of earlier days.",
    "holdout": "Holdout: one model learns from the first 70% of the commits, and is tested on the rest.",
    "10-fold": "Stratified 10-fold: each tenth is scored by a model of the other nine. "
    "It learns from later commits too, which no real model can.",
    "cross-project": "Cross-project: each set is scored by a model of each other set in turn.",
    "timewise": "Timewise: models learn from two periods, with today's labels, "
    "skip two, and are tested on the next two.",
}
LEGEND = (
    "A model is a learner and a sampler. AUC is how often a defective commit outranks a clean one (0.5 is "
    "chance), and Same-size is that among commits of similar size. F1, accuracy and MCC flag commits above "
    "the score that suited the training commits best. Calib. is the probabilities' mean error. Top 10% is "
    "the share of defects in the riskiest tenth of commits. Density is the share of balanced training "
    "values that are not zero."
)


def describe_set(result: SetResult) -> str:
    dataset = result.dataset
    first, *others = result.predictions[LINES_ADDED]
    tested = (
        f"Means of {len(others) + 1} trials"
        if others
        else f"Tested on {len(first.labels):,}, with {count(first.labels.sum(), 'known defect')}"
    )
    return f"{dataset.size}, {percent(dataset.defect_rate)} defective. {tested}."


def describe_group(group: Group) -> str:
    sets = count(len(group.sets), "set")
    return f"Mean of all {sets}." if group.name == "all" else f"Mean of {sets} with {group.name}."


def side(result: SetResult) -> str:
    return "behind" if result.lead < 0 else "ahead of"


def verdict(result: SetResult) -> str:
    """Whether the first model ranks better than lines added, and whether chance could explain that."""
    sentence = f"'{result.first}' is {abs(result.lead):.3f} AUC {side(result)} lines added alone"
    first, *others = result.predictions[result.first]
    if others:
        return f"{sentence}."
    margin = lead_margin(first)
    judgement = "more than chance explains" if abs(result.lead) > margin else "which may be chance"
    return f"{sentence}, {judgement} (95% margin: {margin:.3f})."


Standings = Mapping[ModelSpec, ModelScores]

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
    sets = [
        {
            "name": result.dataset.name,
            "commits": len(result.dataset.samples),
            "defects": int(result.dataset.samples.labels.sum()),
            "features": list(result.dataset.features),
            "notes": list(result.notes),
            "models": _models(result.standings),
        }
        for result in evaluation.sets
    ]
    groups = [
        {
            "name": group.name,
            "sets": [result.dataset.name for result in group.sets],
            "models": _models(group.standings),
        }
        for group in evaluation.groups
    ]
    return {"protocol": evaluation.protocol, "sets": sets, "groups": groups}


def _models(standings: Standings) -> list[dict[str, object]]:
    return [
        {**spec._asdict(), **standing.measures._asdict(), "density": standing.density}
        for spec, standing in standings.items()
    ]


def _blocks(
    evaluation: Evaluation,
    quote: Callable[[str], str],
    paragraph: Callable[[str], str],
    table: Callable[[list[Sequence[str]]], str],
) -> Iterator[str]:
    yield paragraph(METHODS[evaluation.protocol])
    for result in evaluation.sets:
        yield paragraph(f"{quote(result.dataset.name)}: {describe_set(result)}")
        yield table(_rows(result.standings))
        yield paragraph(verdict(result))
        if result.notes:
            yield "\n".join(paragraph(f"- {quote(note)}") for note in result.notes)
    for group in evaluation.groups:
        yield paragraph(describe_group(group))
        yield table(_rows(group.standings))
    yield paragraph(LEGEND)


def _rows(standings: Standings) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = []
    for spec, standing in standings.items():
        *figures, caught_at_10, caught_at_20 = standing.measures
        density = "-" if standing.density is None else f"{standing.density:.3f}"
        cells = [*(f"{figure:.3f}" for figure in figures), f"{caught_at_10:.0%}", f"{caught_at_20:.0%}"]
        rows.append([str(spec), *cells, density])
    return rows


def _aligned(rows: list[Sequence[str]], width: int) -> str:
    """Columns that would pass `width` go to another table below, with the names again."""
    names, *columns = zip(_HEADER, *rows, strict=True)
    margin = [name.ljust(max(map(len, names))) for name in names]
    tables = [margin]
    for column in columns:
        cells = [_GAP + cell.rjust(max(map(len, column))) for cell in column]
        if len(tables[-1][0] + cells[0]) > width and tables[-1] is not margin:
            tables.append(margin)
        tables[-1] = [line + cell for line, cell in zip(tables[-1], cells, strict=True)]
    return "\n\n".join("\n".join(table) for table in tables)
