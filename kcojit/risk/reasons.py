"""Why a commit scored as it did, in words that come from the model's own contributions."""

from collections.abc import Callable, Container
from typing import NamedTuple

from kcojit.history.metrics import Metrics
from kcojit.risk.model import Norms
from kcojit.risk.predictor import Predictor, as_columns
from kcojit.wording import count, duration

MAX_REASONS = 3
_LEAST_LIFT = 0.1  # In log-odds.
_NOTABLE = 1.5  # Times the usual value; a smaller difference would not convince a reader.


class _Topic(NamedTuple):
    metrics: tuple[str, ...]  # Those whose contributions it sums.
    shown: str  # The one that a reader can check.
    words: Callable[[float], str]
    verb: str = ""  # With one, the usual value is given too.


# The author's experience may count in a score, but is never a reason: we judge changes, not people.
_TOPICS = (
    _Topic(("new_code", "la"), "source_la", lambda lines: f"adds {count(lines, 'line')}", "adds"),
    _Topic(("ld",), "ld", lambda lines: f"removes {count(lines, 'line')}", "removes"),
    _Topic(("nf", "entropy"), "nf", lambda files: f"changes {count(files, 'file')}", "changes"),
    _Topic(("nd", "ns"), "nd", lambda folders: f"spans {count(folders, 'folder')}", "spans"),
    _Topic(
        ("fix_density",),
        "recent_fixes",
        lambda fixes: f"edits code that needed {count(fixes, 'fix', 'fixes')} in the year before",
    ),
    _Topic(("fix",), "fix", lambda _: "reads like a fix, and fixes often need another"),
    _Topic(("lt",), "lt", lambda lines: f"edits long files ({count(lines, 'line')} on average)"),
    _Topic(("age",), "age", lambda days: f"edits files that had not changed for {duration(days)}"),
    _Topic(("nuc", "ndev"), "nuc", lambda commits: f"edits busy files ({count(commits, 'earlier commit')})"),
)


def explain(metrics: Metrics, predictor: Predictor, norms: Norms, *, besides: Container[str]) -> list[str]:
    """The topics that raise the score most: it would fall furthest if they were as in the usual commit.

    `besides` names the metrics that the reader sees already.
    """
    topics = [topic for topic in _TOPICS if topic.shown not in besides]
    variants = [metrics._asdict() | {name: norms.medians[name] for name in topic.metrics} for topic in topics]
    rows = [metrics, *(list(variant.values()) for variant in variants)]
    actual, *without = predictor.log_odds(as_columns(Metrics._fields, rows))

    reasons = []
    for lowered, topic in sorted(zip(without, topics, strict=True), key=lambda pair: pair[0]):
        value, usual = getattr(metrics, topic.shown), norms.medians[topic.shown]
        if actual - lowered >= _LEAST_LIFT and value >= max(_NOTABLE * usual, usual + 1):
            usual_commit = "the usual commit here" if norms.is_local else "the usual commit"
            reasons.append(
                topic.words(value) + (topic.verb and f"; {usual_commit} {topic.verb} {usual:,.0f}")
            )
    return reasons[:MAX_REASONS]
