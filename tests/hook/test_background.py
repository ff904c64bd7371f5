"""Retraining in the background."""

import fcntl
import os
import sys
import time
from dataclasses import replace

import pytest

from kcojit.git.repository import Repository
from kcojit.hook import background, push
from kcojit.risk.store import load_newest, save_local
from kcojit.settings import load_settings

from support import DAY

pytestmark = pytest.mark.filterwarnings("ignore:subprocess .* is still running")


@pytest.fixture
def stale(hooked, age_model):
    hooked.git("config", "--global", "--unset", "kcojit.retrain")
    age_model(hooked, 1.1)
    hooked.repository = Repository.discover(hooked.path)
    return hooked


def wait_for_trainer(clone):
    for path in clone.path.glob(".git/kcojit/retrain.log"):
        with path.open() as log:
            fcntl.flock(log, fcntl.LOCK_EX)


@pytest.fixture
def attempts(stale, monkeypatch, tmp_path):
    """Act out pushes, with a trainer that fails once they are over. Gives each start's priority."""
    starts, gate = tmp_path / "starts", tmp_path / "gate"
    starts.touch()
    trainer = f"""#!/bin/sh
{sys.executable} -S -c 'import os; print(os.nice(0))' >>{starts}
until [ -e {gate} ]; do sleep 0.02; done
echo No room >&2
"""
    python = stale.script(".git/trainer", trainer)

    def run(pushes=1, between=lambda: None):
        gate.unlink(missing_ok=True)
        settings = load_settings(stale.path)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "executable", str(python))
            for _ in range(pushes):
                background.retrain_if_due(stale.repository, settings, load_newest(stale.repository))
                between()
        gate.touch()
        wait_for_trainer(stale)
        return starts.read_text().split()

    return run


def test_a_push_renews_a_day_old_model_without_waiting_for_it(stale, hold):
    id = stale.change()
    hold.touch()
    result = stale.push()
    assert (result.went_through, result.scored) == (True, [id[:7]])
    (line,) = result.warnings
    assert "training a new model in the background" in line
    assert background.is_running(stale.repository)
    hold.unlink()
    wait_for_trainer(stale)
    assert load_newest(stale.repository).model.info.commits == 2
    assert stale.kcojit("status", "--format=json").json["retraining"] == "on"
    assert stale.scores_next_push()


def grow_history(clone, commits):
    model = load_newest(clone.repository).model
    save_local(clone.repository, replace(model, info=replace(model.info, commits=commits)))


@pytest.mark.parametrize(("commits", "days"), [(30_000, 6), (1_000_000, 14)])
def test_a_large_history_retrains_less_often(stale, attempts, age_model, commits, days):
    grow_history(stale, commits)
    age_model(stale, days - 2)
    assert attempts() == []
    assert f"once the model is {days} days old" in stale.kcojit("status").out
    age_model(stale, 1)
    assert len(attempts()) == 1


def test_a_large_history_does_not_wait_with_a_model_that_is_too_far_behind(stale, monkeypatch):
    grow_history(stale, 30_000)
    monkeypatch.setattr(push, "MAX_UNSEEN_COMMITS", 1)
    monkeypatch.setattr(sys, "executable", "true")
    settings, notes = load_settings(stale.path), []
    push.score_push_and_retrain(stale.repository, settings, [stale.change()], notes.append)
    assert notes == []
    push.score_push_and_retrain(stale.repository, settings, [stale.change()], notes.append)
    assert len(notes) == 1


def test_one_runs_at_a_time_at_the_lowest_priority(stale, attempts):
    long_ago = (time.time() - DAY,) * 2
    assert attempts(3, between=lambda: os.utime(background.log_path(stale.repository), long_ago)) == ["19"]


def test_a_failure_is_reported_and_retried_only_hours_later(stale, attempts):
    attempts()
    assert len(attempts(3)) == 1
    assert "background retraining failed: No room. Run 'kcojit train'" in stale.kcojit("status").out
    for path in stale.repository.state_dir.iterdir():
        os.utime(path, (path.stat().st_mtime - DAY / 2,) * 2)
    assert len(attempts()) == 2
    stale.kcojit("train")
    assert stale.kcojit("status").code == 0


@pytest.mark.parametrize(
    "prevent",
    [
        pytest.param(lambda clone: clone.kcojit("train"), id="fresh"),
        pytest.param(lambda clone: clone.write({".kcojit.yml": "retrain: false"}), id="settings"),
        pytest.param(lambda clone: clone.git("config", "kcojit.retrain", "off"), id="personal"),
        pytest.param(lambda clone: clone.git("update-ref", "refs/kcojit/model", "HEAD"), id="published"),
    ],
)
def test_it_does_not_start(stale, attempts, prevent):
    prevent(stale)
    assert attempts() == []
