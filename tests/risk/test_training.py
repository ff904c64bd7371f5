import csv
import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from kcojit.history.metrics import Metrics
from kcojit.risk.learning import SAMPLERS, learn
from kcojit.risk.model_file import ModelError, NewerModelError, decode, encode
from kcojit.risk.samples import Samples
from kcojit.risk.training import measure_quality
from kcojit.settings import Settings

from support import Repo, source

MODEL = ".git/kcojit/model.npz"


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def timeless(repo):
    files = members((repo.path / MODEL).read_bytes())
    manifest = json.loads(files.pop("manifest.json"))
    del manifest["card"]["trained_at"]
    return manifest, files


def test_the_model_records_its_quality_beside_lines_added(trained, kcojit):
    model = kcojit(trained, "score", "--format", "json").json["model"]

    assert (model["source"], model["sampler"], model["commits"]) == ("local", "kco", 500)
    assert model["quality"]["commits"] == 150

    # Only size predicts a defect in this history, so a model can match lines added but not beat it.
    assert kcojit(trained, "mine", "--output", "commits.csv").code == 0
    rows = list(csv.DictReader((trained.path / "commits.csv").read_text().splitlines()))[-150:]
    labels = [int(row["buggy"]) for row in rows]
    baseline = roc_auc_score(labels, [int(row["la"]) for row in rows])
    assert model["quality"]["defects"] == sum(labels)
    assert model["quality"]["baseline_auc"] == pytest.approx(baseline)
    assert model["quality"]["auc"] == pytest.approx(baseline, abs=0.03)


def test_the_quality_shows_a_model_that_beats_lines_added():
    random = np.random.default_rng(0)
    columns = {name: random.uniform(0, 50, 800) for name in Metrics._fields}
    labels = columns["fix_density"] + random.normal(0, 5, 800) > 35
    times = np.arange(800.0)

    quality = measure_quality(Samples(columns, times, np.where(labels, times, np.inf), 800), Settings())

    assert quality.auc > 0.9
    assert quality.baseline_auc == pytest.approx(0.5, abs=0.1)


def test_training_is_reproducible_and_uses_nothing_later(trained, kcojit):
    before, tip = timeless(trained), trained.git("rev-parse", "HEAD")
    trained.commit("Fix everything", {"app/module0.py": source(1)})

    assert kcojit(trained, "train", tip).code == 0

    assert timeless(trained) == before


def test_balancing_can_be_switched_off(trained, kcojit):
    balanced = timeless(trained)[0]["curves"]
    trained.write({".kcojit.yml": "sampler: none\n"})

    assert kcojit(trained, "train", "--format", "json").json["model"]["sampler"] == "none"
    assert timeless(trained)[0]["curves"] != balanced


def test_the_network_can_be_the_learner(trained, kcojit):
    assert "la" in timeless(trained)[0]["curves"]
    trained.write({".kcojit.yml": "learner: network\n"})

    assert kcojit(trained, "train").code == 0

    manifest, _ = timeless(trained)
    assert "la" in manifest["networks"][0]["ranges"]
    assert "la" not in manifest["curves"]


def test_a_short_history_gets_the_built_in_model(repo, kcojit):
    repo.commit("Start", {"README.md": "Words.\n"})

    assert "Built-in model, since 1 commit" in kcojit(repo, "train").out
    assert kcojit(repo, "score", "--format", "json").json["model"]["source"] == "built-in"


def test_the_default_is_the_default_branch_not_the_current_one(repo, kcojit):
    main = repo.commit("Start", {"a.py": source(1)})
    repo.git("switch", "--create", "feature")
    repo.commit("Extend", {"a.py": source(2)})

    assert kcojit(repo, "train", "--format", "json").json["model"]["tip"] == main


def test_probabilities_are_true_despite_balancing_and_late_labels():
    chance = np.random.default_rng(0)
    lines = np.exp(chance.normal(3, 1.3, 6000))
    truth = 1 / (1 + np.exp(4.5 - 0.9 * np.log1p(lines)))
    times = np.linspace(0, 1000, len(lines))
    fixed_at = np.where(
        chance.random(len(lines)) < truth, times + chance.exponential(120, len(lines)), np.inf
    )
    samples = Samples({"la": lines}, times, fixed_at, now=1000)
    assert samples.labels[-1200:].mean() < 0.65 * truth.mean()

    predicted = learn(samples, {"la": 1}, sampler=SAMPLERS["kco"]).probabilities(samples.columns)

    assert np.abs(predicted - truth).mean() < 0.04


def test_the_model_names_no_author(trained):
    stored = b"".join(members((trained.path / MODEL).read_bytes()).values())

    assert "dev1" in trained.git("log", "--format=%an")
    for encoding in ("utf-8", "utf-16-le", "utf-32-le", "utf-32-be"):  # numpy stores text as UTF-32.
        assert "dev1".encode(encoding) not in stored


def test_a_published_model_reaches_another_clone_with_the_same_scores(trained, tmp_path, kcojit, monkeypatch):
    remote = trained.clone(tmp_path / "remote.git", "--bare")
    trained.git("remote", "add", "origin", str(remote.path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    assert kcojit(trained, "train", "--publish").code == 0

    other = Repo(remote.path).clone(tmp_path / "other")
    other.git("fetch", "origin", "+refs/kcojit/*:refs/kcojit/*")
    here, there = (kcojit(repo, "score", "HEAD~5..", "--format", "json").json for repo in (trained, other))

    assert there["model"]["source"] == "published"
    assert there["commits"] == here["commits"]
    assert remote.git("log", "--format=%an %P", "refs/kcojit/model") == "kcojit"

    (trained.path / MODEL).write_bytes(b"junk")
    outcome = kcojit(trained, "score", "--format", "json")
    assert outcome.json["model"]["source"] == "published"
    assert "local model is damaged" in outcome.err


def edited_manifest(change):
    def damage(content):
        files = members(content)
        manifest = json.loads(files["manifest.json"])
        change(manifest)
        return zipped(files | {"manifest.json": json.dumps(manifest)})

    return damage


def replaced_array(name, change):
    def damage(content):
        files, buffer = members(content), io.BytesIO()
        np.save(buffer, change(np.load(io.BytesIO(files[name]))))
        return zipped(files | {name: buffer.getvalue()})

    return damage


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "a flipped bit": lambda content: content[:300] + bytes([content[300] ^ 1]) + content[301:],
    "not a number": edited_manifest(lambda manifest: manifest.update(intercept=float("nan"))),
    "a weight that is not a number": edited_manifest(
        lambda manifest: manifest["networks"][0]["layers"][1].update(biases=[float("nan")])
    ),
    "a feature without a median": edited_manifest(lambda manifest: manifest["norms"]["medians"].pop("la")),
    "an empty curve": edited_manifest(lambda manifest: manifest["curves"].update(moon={})),
    "no card": edited_manifest(lambda manifest: manifest.update(card=[])),
    "deep nesting": lambda content: zipped({"manifest.json": "[" * 100_000}),
    "a pickle": replaced_array("times.npy", lambda times: times.astype(object)),
    "a cycle": replaced_array("parents.npy", lambda parents: parents + 1),
    "an index out of range": replaced_array("by_file.values.npy", lambda values: values + 500),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_model_is_refused(trained, damage):
    with pytest.raises(ModelError, match="damaged"):
        decode(damage((trained.path / MODEL).read_bytes()))


def test_a_model_from_a_later_release_asks_for_an_upgrade(trained, kcojit):
    path = trained.path / MODEL
    path.write_bytes(edited_manifest(lambda manifest: manifest.update(format=99))(path.read_bytes()))

    assert "Upgrade kcojit" in kcojit(trained, "score").refusal


def test_a_model_still_scores_after_a_metric_is_added(trained, kcojit):
    trained.commit("Add a module", {"app/large.py": source(90)})
    before = kcojit(trained, "score", "--format", "json").json
    path = trained.path / MODEL

    def forget_metrics(manifest):
        """Make the manifest that a release without these two metrics would have written."""
        for name in ("recent_fixes", "source_nf"):
            del manifest["norms"]["medians"][name]

    path.write_bytes(edited_manifest(forget_metrics)(path.read_bytes()))

    assert kcojit(trained, "score", "--format", "json").json == before


def test_a_model_that_reads_an_unknown_metric_needs_a_newer_release(trained):
    def add_metric(manifest):
        manifest["curves"]["moon"] = {"knots": [0, 1], "values": [0, 1]}
        manifest["norms"]["medians"]["moon"] = 1

    with pytest.raises(NewerModelError):
        decode(edited_manifest(add_metric)((trained.path / MODEL).read_bytes()))


def test_file_priors_keep_a_path_that_is_not_utf_8(trained):
    model = replace(decode((trained.path / MODEL).read_bytes()), file_priors={"caf\udce9.py": 0.5})

    assert decode(encode(model)).file_priors == model.file_priors


def test_help_does_not_load_scikit_learn():
    modules = ", ".join(f"kcojit.cli.{name}" for name in ("train", "install", "report", "evaluate", "score"))
    code = f"import sys, {modules}; print('sklearn' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
