"""Giving the reasons for a score, in words that a reader can check."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from kcojit.history.metrics import Metrics
from kcojit.risk.model import ScoreDistribution
from kcojit.risk.predictor import Predictor, as_columns
from kcojit.wording import count, duration

MAX_REASONS = 3
MIN_REASON_LOG_ODDS = 0.1
MIN_REASON_RATIO = 1.5  # Times the usual value. A smaller difference would not convince a reader.

FIXES_REASON = "edits code that needed"  # The start of the reason that counts earlier fixes.


def fixes_reason(fixes: float) -> str:
    return f"{FIXES_REASON} {count(fixes, 'fix', 'fixes')} in the year before"


class _Topic(NamedTuple):
    """A group of metrics that can be given as one reason for a score."""

    metrics: tuple[str, ...]  # The metrics whose effects are summed.
    shown: str  # The metric that a reader can check.
    words: Callable[[float], str]
    verb: str = ""  # With a verb, the usual value is given too.


# The author's experience may count in a score, but is never a reason: we judge changes, not people.
_TOPICS = (
    _Topic(("new_code", "la"), "source_la", lambda lines: f"adds {count(lines, 'line')}", "adds"),
    _Topic(("ld",), "ld", lambda lines: f"removes {count(lines, 'line')}", "removes"),
    _Topic(("nf", "entropy"), "nf", lambda files: f"changes {count(files, 'file')}", "changes"),
    _Topic(("nd", "ns"), "nd", lambda folders: f"spans {count(folders, 'folder')}", "spans"),
    _Topic(("fix_density",), "recent_fixes", fixes_reason),
    _Topic(("fix",), "fix", lambda _: "reads like a fix, and fixes often need another"),
    _Topic(("lt",), "lt", lambda lines: f"edits long files ({count(lines, 'line')} on average)"),
    _Topic(("age",), "age", lambda days: f"edits files that had not changed for {duration(days)}"),
    _Topic(("nuc", "ndev"), "nuc", lambda commits: f"edits busy files ({count(commits, 'earlier commit')})"),
)


def find_reasons(
    metrics: Metrics,
    predictor: Predictor,
    distribution: ScoreDistribution,
    *,
    besides: Container[str],
    unit: str = "commit",
) -> list[str]:
    """Return the reasons for a score: the topics whose usual values would lower it most."""
    medians = distribution.medians  # A model has none for a metric that was added after its training.
    topics = [topic for topic in _TOPICS if topic.shown in medians and topic.shown not in besides]
    rows: list[Sequence[float]] = [metrics]
    for topic in topics:
        variant = metrics._asdict()
        for name in topic.metrics:
            variant[name] = medians.get(name, variant[name])
        rows.append(list(variant.values()))
    actual, *lowered = predictor.log_odds(as_columns(Metrics._fields, rows))

    usual_change = f"the usual {unit} here" if distribution.is_local else f"the usual {unit}"
    reasons = []
    for log_odds, topic in sorted(zip(lowered, topics, strict=True), key=lambda pair: pair[0]):
        value = getattr(metrics, topic.shown)
        usual = medians[topic.shown]
        is_unusual = value >= max(MIN_REASON_RATIO * usual, usual + 1)
        if is_unusual and actual - log_odds >= MIN_REASON_LOG_ODDS:
            reason = topic.words(value)
            if topic.verb:
                reason += f"; {usual_change} {topic.verb} {usual:,.0f}"
            reasons.append(reason)
    return reasons[:MAX_REASONS]
