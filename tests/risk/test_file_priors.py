import json
import zipfile
from dataclasses import replace
from io import BytesIO

import lizard
import pytest

from kcojit.git.blobs import open_files
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.risk.file_priors import (
    MEASURES,
    Blob,
    CodeMetrics,
    CodeReader,
    file_priors,
    measure_code,
    take_snapshots,
)
from kcojit.risk.model_file import ModelError, decode, encode
from kcojit.risk.store import load_newest

from plain_traces import saved
from support import Repo, source

BRANCHY = "def sign(x, strict):\n    if x < 0 and strict:\n        return -1\n    return 1\n"


def snapshots_of(repo):
    repository = Repository.discover(repo.path)
    return take_snapshots(repository, mine(repository, repo.git("rev-parse", "HEAD")))


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    """Every fix changes four fragile files, and each in turn the most. One is renamed near the end."""
    repo = Repo.init(tmp_path_factory.mktemp("fragile"))
    fragile = [f"fragile{number}.py" for number in range(4)]
    calm = {f"calm{number}.py": source(5 + number) for number in range(8)}
    repo.commit("Start", {**calm, "tests/test_a.py": "", "README.md": "", **dict.fromkeys(fragile, "")})
    lengths = [0] * 4
    for step in range(40):
        if step == 35:
            repo.git("mv", fragile[0], "renamed.py")
            repo.commit("Move a file")
            fragile[0] = "renamed.py"
        lengths = [length + 1 + (at == step % 2) for at, length in enumerate(lengths)]
        repo.commit("Fix a crash", dict(zip(fragile, map(source, lengths), strict=True)))
    return snapshots_of(repo)


def test_a_snapshot_knows_its_past_and_is_labelled_by_what_follows(snapshots):
    def faulty(snapshot, labelling):
        return {path for path, label in zip(snapshot.paths, snapshot.labels(labelling), strict=True) if label}

    fixes = [each.measures[:, MEASURES.index("fixes")].max() for each in snapshots]

    assert fixes == [10, 20, 30, 40]
    assert faulty(snapshots[2], "most modified") == {"fragile0.py", "fragile1.py"}
    assert faulty(snapshots[2], "all files") == {f"fragile{number}.py" for number in range(4)}
    assert faulty(snapshots[3], "all files") == set()


def test_source_files_that_keep_needing_fixes_get_the_high_priors(snapshots):
    priors = file_priors(snapshots, "all files")

    assert len(priors) == 12
    assert {path for path in priors if priors[path] > 0.5} == {
        "renamed.py",
        *(f"fragile{number}.py" for number in (1, 2, 3)),
    }
    assert file_priors(snapshots, "all files") == priors


def test_too_few_fixes_or_faulty_files_give_no_priors(repo, snapshots):
    repo.commit("Fix a crash", {"a.py": source(3)})

    assert file_priors(snapshots_of(repo)) == file_priors(snapshots, "most modified") == {}


def test_code_is_measured_in_many_languages():
    java = b"class A { int sign(int x, boolean strict) {\n if (x < 0 && strict)\n return -1;\n return 1; } }"

    assert (
        measure_code("a.py", BRANCHY.encode())
        == measure_code("A.java", java)
        == CodeMetrics(4, 1, 3, 3, 4, 2)
    )


def test_a_file_that_lizard_cannot_take_has_no_measures(monkeypatch):
    assert measure_code("a.js", b"function f(){};" * 1_000) == CodeMetrics()
    monkeypatch.setattr(lizard.analyze_file, "analyze_source_code", lambda *_: [][0])
    assert measure_code("a.py", BRANCHY.encode()) == CodeMetrics()


def test_lizard_reads_no_more_than_its_allowance(repo):
    repo.commit("Start", {"a.py": BRANCHY})
    blobs = [Blob(path, repo.git("rev-parse", "HEAD:a.py"), len(BRANCHY)) for path in ("a.py", "b.py")]

    with open_files(Repository.discover(repo.path)) as files:
        reader = CodeReader(files)
        first, second = (reader.measure(blobs, len(BRANCHY) + 1) for _ in range(2))

    assert [each.functions for each in (*first, *second)] == [1, 0, 1, 1]


def test_diagnose_weighs_the_trained_priors_unless_told_not_to(trained, kcojit):
    best, *_, worst = load_newest(Repository.discover(trained.path)).model.file_priors
    trained.write({"t.json": saved({"t": ("failed", {best: [1], worst: [1]})}).decode()})

    learned, uniform = (
        kcojit(trained, "diagnose", "t.json", "--format=json", "--priors", priors).json
        for priors in ("learned", "uniform")
    )

    assert (learned["files"][0]["path"], learned["history"]) == (best, True)
    assert learned["files"][0]["probability"] > 0.5
    assert [file["probability"] for file in uniform["files"]] == [0.5, 0.5]


@pytest.mark.parametrize("priors", [{"a.py": 1.5}, {"a.py": float("nan")}, {"a.py": "high"}, {"a.py": None}])
def test_a_model_with_impossible_priors_is_damaged(trained, priors):
    content = encode(replace(load_newest(Repository.discover(trained.path)).model, file_priors=priors))

    assert "a.py" in json.loads(zipfile.ZipFile(BytesIO(content)).read("manifest.json"))["file_priors"]
    with pytest.raises(ModelError, match="damaged"):
        decode(content)
