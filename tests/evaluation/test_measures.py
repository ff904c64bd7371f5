import numpy as np
import pytest

from kcojit.evaluation.measures import Measures, Predictions, auc_gain_margin, auc_margin, best_threshold


def predictions(labels, scores, lines_added=1, maturity=1):
    labels, scores = np.array(labels, dtype=bool), np.array(scores, dtype=float)
    ones = np.ones(len(labels))
    return Predictions(
        np.arange(len(labels)), labels, ones * lines_added, scores, scores, ones * maturity, scores > 0.5
    )


def test_a_case_worked_by_hand():
    measures = Measures.of(predictions([1, 0, 1, 0, 0, 0, 0, 0, 0, 0], [0.95, 0.75, 0.35, *[0.05] * 7]))

    assert measures._asdict() == pytest.approx(
        {
            "auc": 15 / 16,
            "same_size_auc": 15 / 16,
            "pr_auc": (1 + 2 / 3) / 2,
            "f1": 0.5,
            "accuracy": 0.8,
            "mcc": 6 / 16,
            "calibration_error": (0.05 + 0.75 + 0.65 + 7 * 0.05) / 10,
            "caught_at_10": 0.5,
            "caught_at_20": 0.5,
        }
    )


def test_tied_commits_share_their_defects_whatever_their_order():
    assert Measures.of(predictions([1, 1, *[0] * 8], [0.2] * 10)).caught_at_20 == pytest.approx(0.2)


def test_a_defect_that_has_had_no_time_to_show_is_no_calibration_error():
    assert Measures.of(predictions([1, 0, 0, 0], [0.5] * 4, maturity=0.5)).calibration_error == 0


def test_size_alone_knows_nothing_among_commits_of_similar_size():
    chance = np.random.default_rng(0)
    size = chance.random(5000)

    measures = Measures.of(predictions(chance.random(5000) < size, size, lines_added=size))

    assert measures.auc > 0.8
    assert measures.same_size_auc == pytest.approx(0.5, abs=0.06)


def test_the_threshold_gives_the_best_f1():
    assert best_threshold(np.array([0, 1, 0, 0, 0, 1, 1], dtype=bool), np.arange(7.0)) == 5
    assert best_threshold(np.zeros(3, dtype=bool), np.arange(3.0)) == np.inf


def test_the_margins_match_how_the_auc_and_its_gain_vary_between_samples():
    def auc(labels, scores):
        return np.mean(scores[labels, None] > scores[~labels])

    chance, figures, margins = np.random.default_rng(0), [], []
    for labels in chance.random((200, 300)) < 0.3:
        size = labels + chance.normal(size=300)
        scores = size + 0.5 * labels + chance.normal(size=300)
        figures.append([auc(labels, scores), auc(labels, scores) - auc(labels, size)])
        margins.append(
            [margin(predictions(labels, scores, size)) for margin in (auc_margin, auc_gain_margin)]
        )

    assert np.mean(margins, axis=0) == pytest.approx(1.96 * np.std(figures, axis=0), rel=0.15)
