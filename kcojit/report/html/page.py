"""The HTML page: one answer at the top, and the evidence for it below."""

import time
from typing import NamedTuple

import jinja2

from kcojit.evaluation.evaluate import LINES_ADDED, SetResult
from kcojit.evaluation.measures import auc_gain_margin, auc_margin
from kcojit.evaluation.report_data import ReportData
from kcojit.report.evaluation import ahead_or_behind
from kcojit.report.html import charts
from kcojit.terminal import printable
from kcojit.wording import count, percent

_CHANCE_AUC = 0.5
_USEFUL_AUC = 0.65
_TOO_EARLY = "Too early to tell."


class Answer(NamedTuple):
    tone: str  # A CSS class.
    headline: str
    detail: str


def answer_from(replay: SetResult | None) -> Answer:
    """Return the answer to "Can I trust the risk score?"."""
    if replay is None:
        return Answer(
            "unknown",
            _TOO_EARLY,
            "This history has too few known defects to test a score on. Until it has more, take a score as "
            "what other projects suggest.",
        )
    (predictions,) = replay.predictions[replay.first]
    auc = replay.by_model[replay.first].measures.auc
    auc_error = auc_margin(predictions)
    if auc - auc_error < _CHANCE_AUC and auc + auc_error > _USEFUL_AUC:
        detail = f"With so few known defects, its AUC of {auc:.2f} may be off by {auc_error:.2f} either way."
        return Answer("unknown", _TOO_EARLY, detail)

    margin = auc_gain_margin(predictions)
    if auc < _USEFUL_AUC:
        tone = "bad"
        headline = "Not much. It is little better than chance here."
    elif replay.auc_gain < -margin:
        tone = "bad"
        headline = "Less than the size of the diff, which ranks commits better here."
    elif replay.auc_gain > margin:
        tone = "good"
        headline = "Yes. It finds defective commits better than the size of the diff does."
    else:
        tone = "unknown"
        headline = "As a ranking, yes, but it is not clearly better than the size of the diff."
    detail = (
        f"Its AUC is {abs(replay.auc_gain):.3f} {ahead_or_behind(replay)} ranking by lines added; "
        f"chance alone could make a gap of {margin:.3f}."
    )
    return Answer(tone, headline, detail)


def render(report_data: ReportData) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"printable": printable, "percent": percent, "count_of": count, "day": _day}
    context: dict[str, object] = {
        "report_data": report_data,
        "answer": answer_from(report_data.replay),
        "info": None,
        "replay": None,
        "balancing": None,
    }
    if report_data.stored.model:
        context["info"] = report_data.stored.model.info
    if report_data.replay:
        context["replay"] = _replay_view(report_data.replay)
    if report_data.balancing:
        context["balancing"] = charts.balancing_chart(report_data.balancing)
    return environment.get_template("page.html").render(context)


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def _replay_view(replay: SetResult) -> dict[str, object]:
    (ours,) = replay.predictions[replay.first]
    (baseline,) = replay.predictions[LINES_ADDED]
    return {
        "commits": len(ours.labels),
        "defects": ours.labels.sum(),
        "notes": replay.notes,
        "ours": replay.by_model[replay.first].measures,
        "baseline": replay.by_model[LINES_ADDED].measures,
        "gain": charts.gain_chart(ours, baseline),
        "calibration": charts.calibration_chart(ours),
        "timeline": charts.timeline_chart(ours, replay.dataset.samples.times[ours.rows]),
    }
