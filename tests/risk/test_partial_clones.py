import shutil

import pytest

from kcojit.git.repository import Repository
from kcojit.risk.branch import score_branch
from kcojit.risk.store import load_newest

from support import source


@pytest.fixture
def origin(repo, kcojit):
    """A history with renames, a binary file and a merge, whose model is several commits behind."""
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.commit(
        "Start", {"app/old.py": source(20), "app/b.py": source(3, "b"), "lib/gone.py": source(9, "g")}
    )
    assert kcojit(repo, "train").code == 0
    repo.commit("Add a logo", {"art/logo.png": b"\0a", "a.ipynb": '{"cells": []}'}, author="dev2")
    repo.git("switch", "--create", "side")
    repo.commit("Rename", {"app/old.py": None, "app/a.py": source(20)}, author="dev2")
    repo.git("switch", "main")
    repo.commit("Redraw", {"art/logo.png": b"\0b", "a.ipynb": '{"cells": [] }'})
    repo.merge("side")
    repo.commit("Fix a crash", {"app/a.py": source(21), "lib/gone.py": None, "lib/new.py": source(4, "n")})
    repo.commit("Extend", {"app/a.py": source(22), "app/c.py": source(7, "c")})
    return repo


def clone_of(origin, left_out, *, with_model=False):
    """A partial clone that cannot download anything more."""
    clone = origin.clone(origin.path.with_name("clone"), f"--filter={left_out}")
    clone.git("remote", "set-url", "origin", str(origin.path.with_name("absent")))
    if with_model:
        shutil.copytree(origin.path / ".git/kcojit", clone.path / ".git/kcojit")
    return clone


CHANGE = {"app/a.py": source(25), "app/b.py": None, "app/moved.py": source(4, "b"), "art/tool.py": source(1)}


@pytest.mark.parametrize("with_model", [False, True])
def test_a_blobless_clone_scores_new_commits_as_a_full_one_does(origin, kcojit, with_model):
    clone = clone_of(origin, "blob:none", with_model=with_model)
    assert clone.commit("Extend", CHANGE) == origin.commit("Extend", CHANGE)

    outcome = kcojit(clone, "score", "--format=json")

    (expected,) = kcojit(origin, "score", "--format=json").json["commits"]
    assert outcome.json["commits"][0]["metrics"] == expected["metrics"]
    assert (expected["metrics"]["nuc"], outcome.err) == (4, "")


def test_a_commit_whose_old_blobs_are_missing_is_scored_on_the_rest(origin, kcojit):
    outcome = kcojit(clone_of(origin, "blob:none"), "score", "--format=json")

    metrics = outcome.json["commits"][0]["metrics"]
    assert (metrics["nf"], metrics["la"], metrics["nuc"]) == (2, 7, 3)
    assert "may be too low" in outcome.err


@pytest.mark.parametrize("left_out", ["tree:0", "tree:1"])
@pytest.mark.parametrize("with_model", [False, True])
def test_a_treeless_clone_scores_new_commits_with_a_note(origin, kcojit, left_out, with_model):
    clone = clone_of(origin, left_out, with_model=with_model)
    clone.commit("Extend", {"app/a.py": source(25)})

    outcome = kcojit(clone, "score", "--format=json")

    metrics = outcome.json["commits"][0]["metrics"]
    assert (metrics["la"], metrics["lt"]) == (3, 22)
    assert "lacks old trees" in outcome.err


def test_a_commit_without_its_trees_is_never_scored_as_empty(origin, kcojit):
    clone = clone_of(origin, "tree:0")
    assert "cannot be scored" in kcojit(clone, "score").refusal

    new = clone.commit("Extend", {"app/a.py": source(25)})

    outcome = kcojit(clone, "score", "HEAD~2..", "--format=json")
    assert [commit["id"] for commit in outcome.json["commits"]] == [new]
    assert "cannot be scored" in outcome.err


def test_a_branch_is_scored_as_a_whole_in_a_blobless_clone(origin):
    clone = clone_of(origin, "blob:none")
    base = clone.git("rev-parse", "HEAD")
    head = clone.commit("Extend", {"app/a.py": source(25)})
    repository = Repository.discover(clone.path)

    branch_score = score_branch(repository, base, head, "Extend", load_newest(repository))

    assert [(file.path, file.added) for file in branch_score.files] == [("app/a.py", 3)]
