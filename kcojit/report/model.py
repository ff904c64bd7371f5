"""What a reader should know about the model behind a score."""

import time
from dataclasses import asdict
from datetime import UTC, datetime

from kcojit.risk.store import Stored
from kcojit.wording import DAY, count, duration


def describe(stored: Stored) -> str:
    """One line on the model's source, age and measured quality."""
    if stored.model is None:
        return "Built-in model; 'kcojit train' learns from this history."
    card = stored.model.card
    history = count(card.commits, "commit")
    if card.is_builtin:
        known = count(card.defects, "known defect")
        line = f"Built-in model, since {history} with {known} are too few to learn from."
    else:
        age = duration((time.time() - card.trained_at) / DAY)
        line = f"{stored.source.capitalize()} model, trained {age} ago on {history}."
    if quality := card.quality:
        line += f" AUC {quality.auc:.2f} on later commits; lines added alone {quality.baseline_auc:.2f}."
    return line


def as_json(stored: Stored) -> dict[str, object]:
    if stored.model is None:
        return {"source": "built-in", "builtin": True, "quality": None}
    card = stored.model.card
    return {
        "source": "built-in" if card.is_builtin else stored.source,
        "builtin": card.is_builtin,
        "trained_at": datetime.fromtimestamp(card.trained_at, UTC).isoformat(timespec="seconds"),
        "tip": card.tip,
        "commits": card.commits,
        "defects": card.defects,
        "sampler": card.sampler,
        "quality": card.quality and asdict(card.quality),
    }
