"""How good some predictions are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn import metrics

from kcojit.arrays import Flags, Floats, Integers

_BINS = 10


class Predictions(NamedTuple):
    """One entry for each tested commit."""

    rows: Integers  # In its dataset's samples.
    labels: Flags
    lines_added: Floats
    scores: Floats  # Higher is riskier.
    probabilities: Floats  # That a fix will ever point at it.
    maturity: Floats  # The chance that such a fix would have come by now.
    flagged: Flags

    @classmethod
    def pooled(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


class Measures(NamedTuple):
    auc: float
    same_size_auc: float
    pr_auc: float
    f1: float
    accuracy: float
    mcc: float
    calibration_error: float
    caught_at_10: float
    caught_at_20: float

    @classmethod
    def of(cls, predictions: Predictions) -> "Measures":
        labels, scores, flagged = predictions.labels, predictions.scores, predictions.flagged
        commits, expected, observed = calibration_curve(predictions)
        caught_at_10, caught_at_20 = np.interp([0.1, 0.2], *gain_curve(predictions)).tolist()
        return cls(
            auc=float(metrics.roc_auc_score(labels, scores)),
            same_size_auc=_same_size_auc(predictions),
            pr_auc=float(metrics.average_precision_score(labels, scores)),
            f1=float(metrics.f1_score(labels, flagged)),
            accuracy=float(metrics.accuracy_score(labels, flagged)),
            mcc=float(metrics.matthews_corrcoef(labels, flagged)),
            calibration_error=float(np.average(np.abs(expected - observed), weights=commits)),
            caught_at_10=caught_at_10,
            caught_at_20=caught_at_20,
        )

    @classmethod
    def mean(cls, several: Sequence["Measures"]) -> "Measures":
        return cls._make(np.mean(several, axis=0).tolist())


def gain_curve(predictions: Predictions) -> tuple[Floats, Floats]:
    """Shares of the commits, riskiest first, and of the defects among them. A tie is a straight line."""
    clean, caught, _ = metrics.roc_curve(predictions.labels, predictions.scores)
    rate = predictions.labels.mean()
    return caught * rate + clean * (1 - rate), caught


def calibration_curve(predictions: Predictions) -> tuple[Integers, Floats, Floats]:
    """For each tenth of the probability scale in use: its commits, expected and observed defect rate."""
    expected = predictions.probabilities * predictions.maturity
    _, bins, commits = np.unique(
        np.minimum(np.floor(expected * _BINS), _BINS - 1), return_inverse=True, return_counts=True
    )
    return commits, np.bincount(bins, expected) / commits, np.bincount(bins, predictions.labels) / commits


def best_threshold(labels: Flags, scores: Floats) -> float:
    """The score from which flagging these commits gives the best F1."""
    if not labels.any():
        return np.inf
    precision, recall, thresholds = metrics.precision_recall_curve(labels, scores)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return float(thresholds[f1[:-1].argmax()])


def lead_margin(predictions: Predictions) -> float:
    """Half the 95% interval of their AUC less that of lines added."""
    return _margin(predictions, baseline=predictions.lines_added)


def auc_margin(predictions: Predictions) -> float:
    """Half the 95% interval of their AUC."""
    return _margin(predictions, baseline=np.zeros_like(predictions.scores))


def _margin(predictions: Predictions, baseline: Floats) -> float:
    """DeLong's method."""
    variance = 0.0
    for own in (predictions.labels, ~predictions.labels):
        model, other = _outranked(predictions.scores, own), _outranked(baseline, own)
        variance += np.var(model - other, ddof=1) / own.sum()
    return float(1.96 * np.sqrt(variance))


def _outranked(scores: Floats, own: Flags) -> Floats:
    """For each `own` row, the share of the other rows that score lower; a tie counts half."""
    return np.asarray((rankdata(scores)[own] - rankdata(scores[own])) / (~own).sum())


def _same_size_auc(predictions: Predictions) -> float:
    """AUC over the pairs of a defective and a clean commit in the same tenth by lines added."""
    sizes = predictions.lines_added
    tenths = np.quantile(sizes, np.linspace(0, 1, _BINS + 1)[1:-1]).searchsorted(sizes)
    right, pairs = 0.0, 0
    for tenth in np.unique(tenths):
        labels, scores = predictions.labels[tenths == tenth], predictions.scores[tenths == tenth]
        if pairs_here := int(labels.sum() * (~labels).sum()):
            right += pairs_here * float(metrics.roc_auc_score(labels, scores))
            pairs += pairs_here
    return right / pairs if pairs else 0.5
