"""Measures of how well predictions match the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn import metrics

from kcojit.arrays import Flags, Floats, Integers

_BINS = 10


class Predictions(NamedTuple):
    """A model's output for the tested commits. Every array is (n_tested,)."""

    rows: Integers  # Indices into the dataset's samples.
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
        labels = predictions.labels
        scores = predictions.scores
        flagged = predictions.flagged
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
    """Return the (n_points,) shares of commits reviewed, riskiest first, and of defects found in them."""
    clean, caught, _ = metrics.roc_curve(predictions.labels, predictions.scores)
    rate = predictions.labels.mean()
    return caught * rate + clean * (1 - rate), caught


def calibration_curve(predictions: Predictions) -> tuple[Integers, Floats, Floats]:
    """Return the (n_bins,) commits, expected and observed defect rates of each probability bin in use."""
    expected = predictions.probabilities * predictions.maturity
    tenths = np.minimum(np.floor(expected * _BINS), _BINS - 1)
    _, bins, commits = np.unique(tenths, return_inverse=True, return_counts=True)
    expected_rates = np.bincount(bins, expected) / commits
    observed_rates = np.bincount(bins, predictions.labels) / commits
    return commits, expected_rates, observed_rates


def best_threshold(labels: Flags, scores: Floats) -> float:
    """Return the score threshold that gives the best F1."""
    if not labels.any():
        return np.inf
    precision, recall, thresholds = metrics.precision_recall_curve(labels, scores)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return float(thresholds[f1[:-1].argmax()])


def auc_gain_margin(predictions: Predictions) -> float:
    """Return half the 95% interval of the AUC minus that of lines added."""
    return _margin(predictions, baseline=predictions.lines_added)


def auc_margin(predictions: Predictions) -> float:
    """Return half the 95% interval of the AUC."""
    return _margin(predictions, baseline=np.zeros_like(predictions.scores))


def _margin(predictions: Predictions, baseline: Floats) -> float:
    """Return half the 95% interval of the AUC minus the baseline's, by DeLong's method."""
    variance = 0.0
    for own in (predictions.labels, ~predictions.labels):
        difference = _outranked(predictions.scores, own) - _outranked(baseline, own)
        variance += np.var(difference, ddof=1) / own.sum()
    return float(1.96 * np.sqrt(variance))


def _outranked(scores: Floats, own: Flags) -> Floats:
    """Return, for each `own` row, the share of the other rows that score lower; a tie counts half."""
    return np.asarray((rankdata(scores)[own] - rankdata(scores[own])) / (~own).sum())


def _same_size_auc(predictions: Predictions) -> float:
    """Return the AUC over the pairs of a defective and a clean commit in the same tenth by lines added."""
    sizes = predictions.lines_added
    tenths = np.quantile(sizes, np.linspace(0, 1, _BINS + 1)[1:-1]).searchsorted(sizes)
    correct_pairs = 0.0
    all_pairs = 0
    for tenth in np.unique(tenths):
        labels = predictions.labels[tenths == tenth]
        scores = predictions.scores[tenths == tenth]
        pairs = int(labels.sum() * (~labels).sum())
        if pairs:
            correct_pairs += pairs * float(metrics.roc_auc_score(labels, scores))
            all_pairs += pairs
    return correct_pairs / all_pairs if all_pairs else 0.5
