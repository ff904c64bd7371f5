"""The page: one answer at the top, and the evidence for it below."""

import time

import jinja2

from kcojit.evaluation.contenders import LINES_ADDED
from kcojit.evaluation.dossier import Dossier
from kcojit.evaluation.results import SetResult
from kcojit.report.html import charts
from kcojit.report.html.answer import answer_from
from kcojit.report.terminal import printable
from kcojit.wording import count, percent


def render(dossier: Dossier) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"printable": printable, "percent": percent, "count_of": count, "day": _day}
    return environment.get_template("page.html").render(
        dossier=dossier,
        card=dossier.stored.model and dossier.stored.model.card,
        answer=answer_from(dossier.replay),
        replay=dossier.replay and _replay_view(dossier.replay),
        balancing=dossier.balancing and charts.balancing_chart(dossier.balancing),
    )


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def _replay_view(replay: SetResult) -> dict[str, object]:
    (ours,), (baseline,) = replay.predictions[replay.first], replay.predictions[LINES_ADDED]
    return {
        "commits": len(ours.labels),
        "defects": ours.labels.sum(),
        "notes": replay.notes,
        "ours": replay.standings[replay.first].measures,
        "baseline": replay.standings[LINES_ADDED].measures,
        "gain": charts.gain_chart(ours, baseline),
        "calibration": charts.calibration_chart(ours),
        "timeline": charts.timeline_chart(ours, replay.dataset.samples.times[ours.rows]),
    }
