"""The answer to "can I trust the score here?"."""

from typing import NamedTuple

from kcojit.evaluation.measures import auc_margin, lead_margin
from kcojit.evaluation.results import SetResult
from kcojit.report.evaluation_words import side

_CHANCE_AUC, _USEFUL_AUC = 0.5, 0.65
_TOO_EARLY = "Too early to tell."


class Answer(NamedTuple):
    tone: str  # A CSS class.
    headline: str
    detail: str


def answer_from(replay: SetResult | None) -> Answer:
    if replay is None:
        return Answer(
            "unknown",
            _TOO_EARLY,
            "This history has too few known defects to test a score on. Until it has more, take a score as "
            "what other projects suggest.",
        )
    (predictions,) = replay.predictions[replay.first]
    auc, doubt = replay.standings[replay.first].measures.auc, auc_margin(predictions)
    if auc - doubt < _CHANCE_AUC and auc + doubt > _USEFUL_AUC:
        detail = f"With so few known defects, its AUC of {auc:.2f} may be off by {doubt:.2f} either way."
        return Answer("unknown", _TOO_EARLY, detail)

    margin = lead_margin(predictions)
    if auc < _USEFUL_AUC:
        tone, headline = "bad", "Not much. It is little better than chance here."
    elif replay.lead < -margin:
        tone, headline = "bad", "Less than the size of the diff, which ranks commits better here."
    elif replay.lead > margin:
        tone, headline = "good", "Yes. It finds defective commits better than the size of the diff does."
    else:
        tone, headline = (
            "unknown",
            "As a ranking, yes, but it is not clearly better than the size of the diff.",
        )
    detail = (
        f"Its AUC is {abs(replay.lead):.3f} {side(replay)} ranking by lines added; "
        f"chance alone could make a gap of {margin:.3f}."
    )
    return Answer(tone, headline, detail)
