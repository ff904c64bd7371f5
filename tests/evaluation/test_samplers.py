import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from kcojit.cli.evaluate import ALL_SAMPLERS
from kcojit.evaluation import samplers
from kcojit.evaluation.samplers import boost, mahakil, mwmote, orb, sampler_named


def table(defects, size=300):
    """With a constant column, as a table's maturity is."""
    chance = np.random.default_rng(0)
    labels = chance.permutation(size) < defects
    return np.column_stack([chance.normal(size=(size, 3)) + labels[:, None], np.zeros(size)]), labels


@pytest.mark.parametrize("defects", [40, 150, 260])
@pytest.mark.parametrize("name", sorted(set(ALL_SAMPLERS) - {"none", "orb"}))
def test_each_sampler_evens_the_classes_the_same_way_each_time(name, defects):
    rows, labels = table(defects)

    new_rows, new_labels = sampler_named(name)(rows, labels)

    assert new_labels.mean() == pytest.approx(0.5, abs=0.03)
    assert new_rows[new_labels, :3].mean() > new_rows[~new_labels, :3].mean() + 0.4
    assert_array_equal(sampler_named(name)(*table(defects))[0], new_rows)
    assert_array_equal(rows, table(defects)[0])


def test_mahakil_pairs_far_rows_with_near_ones_then_children_with_their_parents():
    minority = np.array([[0.0], [8.0], [12.0], [28.0]])  # By distance from their mean: 28, 0, 8, 12.

    children = mahakil(minority, np.zeros((10, 1)))

    assert children.ravel().tolist() == [18, 6, 23, 13, 3, 9]


def test_mwmote_breeds_inside_clusters_mostly_at_the_border_and_never_from_noise():
    chance = np.random.default_rng(0)
    majority = chance.uniform(0, 10, (400, 1))
    border, far = np.linspace(11, 12, 20), np.linspace(50, 51, 10)

    children = mwmote(np.concatenate([border, far, [5.0]])[:, None], majority)

    assert len(children) == 369
    assert 11 <= children.min() < children.max() <= 12
    assert not np.isin(children, border).all()


@pytest.mark.parametrize("defects", [200, 500, 1800])
def test_orb_without_its_boost_evens_the_classes(monkeypatch, defects):
    monkeypatch.setattr(samplers, "boost", lambda share, is_defective: 1)

    _, new_labels = orb(*table(defects, size=2000))

    assert new_labels.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("defects", [200, 1000])
def test_orb_makes_a_learner_flag_about_its_target_share_the_same_way_each_time(defects):
    rows, labels = table(defects, size=2000)

    new_rows, new_labels = sampler_named("orb")(rows, labels)

    flagged = LogisticRegression().fit(new_rows, new_labels).predict(rows)
    assert flagged.mean() == pytest.approx(0.4, abs=0.1)
    assert_array_equal(orb(*table(defects, size=2000))[0], new_rows)


def test_orb_boosts_only_the_class_that_is_predicted_too_seldom():
    assert_allclose([boost(share, is_defective=True) for share in (0, 0.4, 1)], [13, 1, 1])
    assert_allclose([boost(share, is_defective=False) for share in (0, 0.4, 1)], [1, 1, 11])


def test_orb_skips_a_defect_that_equals_earlier_clean_commits():
    rows, labels = table(40)
    rows[:100][~labels[:100]] = rows[100:][labels[100:]] = 9

    new_rows, new_labels = orb(rows, labels)

    assert new_labels.any()
    assert not (new_rows[new_labels] == 9).any()
