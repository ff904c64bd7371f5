"""The report's charts, as inline SVG whose colours follow the page's light or dark theme."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kcojit.arrays import Floats
from kcojit.evaluation.measures import Predictions, calibration_curve, gain_curve
from kcojit.evaluation.report_data import Balancing

# Matplotlib knows only literal colours. Each stands for the CSS variable of its name.
_PALETTE = {"ink": "#000001", "faint": "#000002", "rule": "#000003", "ours": "#000004", "other": "#000005"}
_INK, _FAINT, _RULE, _OURS, _OTHER = _PALETTE.values()
_INCHES = (4.7, 3.7)  # Half the page, or the whole of a phone.
_MIN_IN_BIN = 10
_PERIODS = 12
_MAX_POINTS = 1500  # More would overlap, and make the page large.


def gain_chart(ours: Predictions, lines_added: Predictions) -> str:
    with _chart("gain", "Commits reviewed, riskiest first", "Defects caught") as (axes, svg):
        axes.plot(*gain_curve(ours), color=_OURS, linewidth=2, label="kcojit")
        axes.plot(*gain_curve(lines_added), color=_OTHER, label="lines added")
        axes.plot([0, 1], [0, 1], color=_FAINT, linestyle=":", label="chance")
        axes.set(xlim=(0, 1), ylim=(0, 1.01))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _themed(svg)


def calibration_chart(predictions: Predictions) -> str:
    commits, expected, observed = calibration_curve(predictions)
    shown = commits >= min(_MIN_IN_BIN, commits.max())
    commits, expected, observed = commits[shown], expected[shown], observed[shown]
    margins = 1.96 * np.sqrt(np.maximum(observed * (1 - observed), 1 / commits) / commits)
    with _chart("calibration", "Expected share with a fix by now", "Share with a fix") as (axes, svg):
        top = min(max(expected.max(), (observed + margins).max()) + 0.05, 1)
        axes.errorbar(expected, observed, margins, color=_OURS, marker="o", linewidth=1.5, label="kcojit")
        axes.plot([0, top], [0, top], color=_FAINT, linestyle=":", label="perfect")
        axes.set(xlim=(0, top), ylim=(0, top))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _themed(svg)


def timeline_chart(predictions: Predictions, times: Floats) -> str:
    """Plot risk over time. Each point has as many commits, so that a quiet month makes no spike."""
    periods = np.array_split(np.arange(len(times)), max(min(_PERIODS, len(times) // 25), 1))

    def means(values: Floats) -> Floats:
        return np.array([values[period].mean() for period in periods])

    dates = means(times).astype("datetime64[s]")
    with _chart("timeline", "", "Commits that need a fix") as (axes, svg):
        for values, colour, style, label in (
            (predictions.probabilities, _OURS, "-", "predicted"),
            (predictions.probabilities * predictions.maturity, _OURS, ":", "expected by now"),
            (predictions.labels.astype(float), _OTHER, "-", "observed"),
        ):
            axes.plot(dates, means(values), color=colour, linestyle=style, marker=".", label=label)
        axes.set_ylim(bottom=0)
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return _themed(svg)


def balancing_chart(balancing: Balancing) -> str:
    points, labels, clusters, parents, synthetic = balancing
    step = (len(points) + len(synthetic)) // _MAX_POINTS + 1  # One for all kinds keeps their proportions.
    with _chart("balancing", "", "") as (axes, svg):
        for chosen, colour, marker, label in (
            (points[~labels], _FAINT, ".", "clean"),
            (points[labels], _OTHER, ".", "defective"),
            (synthetic, _OURS, "+", "synthetic"),
        ):
            axes.plot(*chosen[::step].T, marker, color=colour, markersize=4, alpha=0.6, label=label)
        for cluster in np.unique(clusters):
            members = clusters == cluster
            has_parents = cluster in clusters[parents]
            axes.annotate(
                f"{labels[members].mean():.0%}",
                tuple(np.median(points[members], axis=0)),
                ha="center",
                va="center",
                size="small",
                weight="bold" if has_parents else "normal",
                bbox={
                    "boxstyle": "round",
                    "facecolor": _RULE,
                    "edgecolor": _INK if has_parents else _RULE,
                },
            )
        axes.set_axis_off()
    return _themed(svg)


@contextmanager
def _chart(name: str, x_label: str, y_label: str) -> Iterator[tuple[Axes, io.StringIO]]:
    """Yield axes to draw on, and the buffer that holds their SVG afterwards."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # The user's own matplotlibrc must not restyle the page.
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": name, "text.color": _INK})
        figure = Figure(figsize=_INCHES, layout="constrained")
        svg = io.StringIO()
        axes = figure.subplots()
        axes.set_xlabel(x_label, color=_INK)
        axes.set_ylabel(y_label, color=_INK)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params(steps=[1, 2, 5, 10])  # Steps of 2.5 would be labelled 2%, 5%, 8%.
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0, pad=6, labelcolor=_FAINT)
        axes.grid(color=_RULE)
        yield axes, svg
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        figure.savefig(
            svg, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )


def _themed(svg: io.StringIO) -> str:
    markup = svg.getvalue()
    for name, colour in _PALETTE.items():
        markup = markup.replace(colour, f"var(--{name})")
    # Group names repeat from chart to chart, and a page may hold each id once.
    return re.sub(r'<g id="[^"]*"', "<g", markup[markup.index("<svg") :])
