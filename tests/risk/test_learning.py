import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.risk.learning import LEARNERS, SAMPLERS, fit_linear, learn
from kcojit.risk.model_file import builtin_scorer, dump_scorer, load_scorer
from kcojit.risk.predictor import Layer, Network, Predictor, weighted_sum
from kcojit.risk.samples import Samples
from kcojit.risk.store import save_local
from kcojit.risk.training import train
from kcojit.settings import Settings

from support import source

# |log(1 + la) - 2| - 1
NETWORK = Network({"la": [0.0, 5.0]}, [Layer([[1.0, -1.0]], [-2.0, 2.0]), Layer([[1.0], [1.0]], [-1.0])])
PROBES = {"la": np.expm1([0.0, 2.0, 3.0, 9.0])}


def known_at_once(columns, labels):
    times = np.arange(len(labels), dtype=float)
    return Samples(columns, times, np.where(labels, times, np.inf), now=len(labels))


def stored(change=lambda network: None):
    data = json.loads(json.dumps(dump_scorer(Predictor(0.0, {}, [NETWORK]), builtin_scorer([])[1])))
    change(data["networks"][0])
    return data


def test_a_stored_network_gives_its_log_odds_and_stays_level_beyond_its_range():
    predictor, _ = load_scorer(stored())

    assert_allclose(predictor.log_odds(PROBES), [1, -1, 0, 2], atol=1e-12)
    assert_allclose(weighted_sum([(0.5, predictor)], shift=1).log_odds(PROBES), [1.5, 0.5, 1, 2])


DAMAGE = {
    "no layers": lambda network: network["layers"].clear(),
    "two outputs": lambda network: network["layers"].pop(),
    "too deep": lambda network: network["layers"].extend(network["layers"] * 4),
    "a ragged layer": lambda network: network["layers"][1]["weights"][0].append(1.0),
    "a missing bias": lambda network: network["layers"][0]["biases"].pop(),
    "half a range": lambda network: network["ranges"]["la"].pop(),
    "an unknown metric": lambda network: network.update(ranges={"moon": [0, 1]}),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_network_is_refused(damage):
    with pytest.raises(ValueError, match=r"layers|shape|number|metric"):
        load_scorer(stored(damage))


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_the_learners_see_how_metrics_interact(learner):
    chance = np.random.default_rng(0)
    first, second = chance.uniform(0, 4, (2, 3000))
    labels = chance.logistic(size=3000) < 2 * (first - 2) * (second - 2) - 1
    samples = known_at_once({"lt": np.expm1(first), "age": np.expm1(second)}, labels)

    predictor = learn(samples[:2000], {"lt": 0, "age": 0}, sampler=SAMPLERS["none"], learner=learner)

    assert roc_auc_score(labels[2000:], predictor.log_odds(samples[2000:].columns)) > 0.85


@pytest.mark.parametrize(("calm_commits", "rate"), [(1000, 0.15), (50, 0.4)])
def test_probabilities_follow_a_lasting_change_in_the_defect_rate_but_not_a_lull(calm_commits, rate):
    chance = np.random.default_rng(0)
    labels = chance.random(5000) < np.where(np.arange(5000) < 5000 - calm_commits, 0.4, 0.15)
    samples = known_at_once({"la": chance.uniform(0, 99, 5000)}, labels)

    predictor = learn(samples, {"la": 1}, sampler=SAMPLERS["none"], learner=fit_linear)

    assert predictor.probabilities(samples.columns).mean() == pytest.approx(rate, abs=0.05)


def test_the_network_scores_and_explains_without_scikit_learn(trained):
    repository = Repository.discover(trained.path)
    model = train(repository, mine(repository, trained.git("rev-parse", "HEAD")), Settings(learner="network"))
    save_local(repository, model)
    trained.commit("Add a module", {"app/large.py": source(90)})

    command = [sys.executable, "-X", "importtime", "-m", "kcojit", "score", "HEAD", "--format", "json"]
    done = subprocess.run(command, cwd=trained.path, capture_output=True, text=True, check=True)

    (score,) = json.loads(done.stdout)["commits"]
    assert model.predictor.curves.keys() == builtin_scorer([])[0].curves.keys()
    assert score["level"] != "low"
    assert score["reasons"][0].startswith("adds 90 lines")
    assert "numpy" in done.stderr
    assert "sklearn" not in done.stderr
