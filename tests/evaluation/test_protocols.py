from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kcojit.evaluation import protocols
from kcojit.evaluation.evaluate import LINES_ADDED, ModelSpec, evaluate, predict

from commit_tables import as_csv, commit_rows
from support import DAY

KCO = ModelSpec("ensemble", "kco")


@pytest.fixture
def dataset(read):
    """Three commits a day, whose fixes take 20 days."""
    rows = commit_rows(1200)
    start = rows[0]["time"]
    return read(as_csv([row | {"time": start + (row["time"] - start) // 3, "daystofix": 20} for row in rows]))


def test_the_replay_knows_only_earlier_days_and_the_fixes_made_in_them(dataset):
    (splits,) = protocols.replay(dataset, retrainings=5)

    assert len(splits) == 5
    assert_array_equal(np.concatenate([split.tested for split in splits]), range(splits[0].tested[0], 1200))
    for split in splits:
        midnight = dataset.samples.times[split.tested[0]] // DAY * DAY
        known = dataset.samples[: len(split.training)]
        assert split.training.times.max() < midnight
        assert_array_equal(split.training.labels, known.labels & (known.times + 20 * DAY < midnight))
        assert split.training.labels.sum() < known.labels.sum()


def test_where_commits_share_a_timestamp_no_tested_fix_is_known(read):
    rows = [row | {"time": row["time"] // (10 * DAY) * 10 * DAY, "daystofix": 10} for row in commit_rows()]
    dataset = read(as_csv(rows))

    for split in protocols.replay(dataset, retrainings=4)[0]:
        latest_known_fix = split.training.fixed_at[split.training.labels].max()
        assert latest_known_fix < dataset.samples.times[split.tested].min()


def test_later_fixes_change_no_prediction(dataset):
    split = protocols.replay(dataset, retrainings=1)[0][0]
    samples, night = dataset.samples, split.training.now
    fixed_at = np.where(samples.fixed_at > night, samples.now, samples.fixed_at)
    other = replace(dataset, samples=replace(samples, fixed_at=fixed_at))

    first, second = (predict(KCO, each, protocols.replay(each, 1)[0][0])[0] for each in (dataset, other))

    assert first.labels.sum() < second.labels.sum()
    assert_array_equal(first.probabilities, second.probabilities)
    assert_array_equal(first.flagged, second.flagged)


def test_ten_folds_test_each_commit_once_with_the_defects_shared_evenly(dataset):
    (folds,) = protocols.ten_fold(dataset)

    assert sorted(np.concatenate([fold.tested for fold in folds])) == list(range(1200))
    assert np.ptp([dataset.samples.labels[fold.tested].sum() for fold in folds]) <= 1
    for fold in folds:
        assert not np.isin(dataset.samples.times[fold.tested], fold.training.times).any()


def test_ten_folds_calibrate_to_all_times_not_the_newest(read):
    rows = [row | {"buggy": row["buggy"] * (at < 700)} for at, row in enumerate(commit_rows(1000, base=-2.5))]

    (result,) = evaluate([read(as_csv(rows))], [], "10-fold").sets

    assert result.by_model[LINES_ADDED].measures.calibration_error < 0.07


def test_timewise_leaves_two_periods_between_learning_and_testing(dataset):
    def months(times):
        return np.unique(times.astype("datetime64[s]").astype("datetime64[M]")).astype(int)

    trials = protocols.timewise(dataset)

    assert len(trials) == 2  # Fourteen months, of too few commits to be a period each.
    for number, (split,) in enumerate(trials):
        first = months(dataset.samples.times)[0] + 2 * number
        assert_array_equal(months(split.training.times) - first, [0, 1, 2, 3])
        assert_array_equal(months(dataset.samples.times[split.tested]) - first, [8, 9, 10, 11])


def test_cross_project_learns_from_each_other_project_on_the_shared_metrics(dataset, read):
    narrow = read(as_csv([{"la": row["la"], "bug": row["buggy"]} for row in commit_rows(seed=1)]))

    ((split,),) = protocols.cross_project(narrow, [dataset, narrow])

    assert split.training is dataset.samples
    assert (list(split.features), len(split.tested)) == (["la"], 400)


def test_only_real_commits_are_tested_and_the_model_knows_more_than_size(dataset):
    (result,) = evaluate([dataset], [KCO], "holdout").sets

    (predictions,) = result.predictions[KCO]
    model, baseline = (result.by_model[spec].measures for spec in (KCO, LINES_ADDED))
    assert_array_equal(predictions.rows, range(840, 1200))
    assert_array_equal(predictions.labels, dataset.samples.labels[840:])
    assert model.auc > baseline.auc + 0.05
    assert model.same_size_auc > baseline.same_size_auc + 0.1
    assert model.calibration_error < 0.07
