"""An evaluation as terminal text, Markdown and JSON."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from kcojit.evaluation.contenders import Contender
from kcojit.evaluation.results import Evaluation, Standing
from kcojit.report import markdown
from kcojit.report.evaluation_words import LEGEND, METHODS, describe_group, describe_set, verdict
from kcojit.report.terminal import printable

Standings = Mapping[Contender, Standing]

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
        {**contender._asdict(), **standing.measures._asdict(), "density": standing.density}
        for contender, standing in standings.items()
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
    for contender, standing in standings.items():
        *figures, caught_at_10, caught_at_20 = standing.measures
        density = "-" if standing.density is None else f"{standing.density:.3f}"
        cells = [*(f"{figure:.3f}" for figure in figures), f"{caught_at_10:.0%}", f"{caught_at_20:.0%}"]
        rows.append([str(contender), *cells, density])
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
