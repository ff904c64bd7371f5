"""The description of the model that gave a score, as text and JSON."""

import time
from dataclasses import asdict
from datetime import UTC, datetime

from kcojit.risk.store import LoadedModel
from kcojit.wording import DAY, count, duration


def describe(stored: LoadedModel) -> str:
    """Return one line on the model's source, age and measured quality."""
    if stored.model is None:
        return "Built-in model; 'kcojit train' learns from this history."
    info = stored.model.info
    history = count(info.commits, "commit")
    if info.is_builtin:
        known = count(info.defects, "known defect")
        line = f"Built-in model, since {history} with {known} are too few to learn from."
    else:
        age = duration((time.time() - info.trained_at) / DAY)
        line = f"{stored.source.capitalize()} model, trained {age} ago on {history}."
    quality = info.quality
    if quality:
        line += f" AUC {quality.auc:.2f} on later commits; lines added alone {quality.baseline_auc:.2f}."
    return line


def as_json(stored: LoadedModel) -> dict[str, object]:
    if stored.model is None:
        return {"source": "built-in", "builtin": True, "quality": None}
    info = stored.model.info
    return {
        "source": "built-in" if info.is_builtin else stored.source,
        "builtin": info.is_builtin,
        "trained_at": datetime.fromtimestamp(info.trained_at, UTC).isoformat(timespec="seconds"),
        "tip": info.tip,
        "commits": info.commits,
        "defects": info.defects,
        "sampler": info.sampler,
        "quality": asdict(info.quality) if info.quality else None,
    }
