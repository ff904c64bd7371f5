"""How `install` gets a model, and how a published one keeps arriving."""

import fcntl

import pytest

from kcojit.git.repository import Repository
from kcojit.risk.store import load_newest

from support import Repo, source

REFSPEC = "+refs/kcojit/*:refs/kcojit/*"


def publish(clone):
    assert clone.kcojit("train", "--publish").code == 0
    return clone.origin.git("rev-parse", "refs/kcojit/model")


def model_remotes(clone):
    lines = clone.run("config", "--get-regexp", r"^remote\..*\.fetch$").stdout.splitlines()
    return [line.split(".")[1] for line in lines if "kcojit" in line]


@pytest.fixture
def teammate(clone, as_clone, tmp_path):
    clone.origin.git("config", "uploadpack.allowFilter", "true")
    return lambda *options: as_clone(clone.origin.clone(tmp_path / "teammate", *options))


@pytest.mark.parametrize("options", [(), ("--depth=1",), ("--filter=blob:none",)])
def test_a_published_model_is_fetched_instead_of_training(clone, teammate, options):
    clone.change()
    clone.push()
    model = publish(clone)
    mate = teammate(*options)
    mate.write({".git/FETCH_HEAD": "untouched"})

    assert mate.install().err == ""

    assert mate.git("rev-parse", "refs/kcojit/model") == model
    status = mate.kcojit("status", "--format=json").json
    assert status["model"]["commits"] == 2
    assert not list(mate.path.glob(".git/kcojit/model*"))
    assert (mate.path / ".git/FETCH_HEAD").read_text() == "untouched"
    assert (mate.path / ".git/shallow").exists() == ("--depth=1" in options)


@pytest.mark.parametrize("is_published", [True, False])
@pytest.mark.parametrize("filter", ["blob:none", "tree:0"])
def test_a_partial_clone_scores_without_a_model_or_with_one_that_is_behind(
    clone, teammate, filter, is_published
):
    clone.commit("Start", {"app.py": source(1)})
    if is_published:
        clone.push()
        publish(clone)
    for lines in (2, 3):
        clone.commit("Grow", {"app.py": source(lines, f"version_{lines}")})
    clone.push()
    mate = teammate(f"--filter={filter}")
    mate.install()
    status = mate.kcojit("status", "--format=json").json
    assert status["model"].get("commits") == (2 if is_published else None)
    id = mate.commit("Grow more", {"app.py": source(4)})
    assert mate.kcojit("status").code == 0

    push = mate.push()

    assert (push.went_through, push.scored) == (True, [id[:7]])
    if filter == "blob:none":
        assert push.warnings == []


def fetch_a_new_model(clone, mate):
    clone.change()
    clone.push()
    publish(clone)
    mate.git("fetch")


def push_and_wait_for_download(mate):
    mate.commit("Add more", {f"more_{mate.clock}.py": source(2)})
    push = mate.push("origin", "HEAD:topic")
    for path in mate.path.glob(".git/kcojit/download.log"):
        with path.open() as log:
            fcntl.flock(log, fcntl.LOCK_EX)
    return push


@pytest.mark.usefixtures("hold")
@pytest.mark.parametrize("filter", ["blob:none", "tree:0"])
def test_a_partial_clone_uses_the_last_model_while_it_downloads_a_new_one(clone, teammate, filter):
    clone.change()
    clone.push()
    publish(clone)
    mate = teammate(f"--filter={filter}")
    mate.install()
    mate.git("config", "kcojit.retrain", "true")

    for commits in (2, 3):
        fetch_a_new_model(clone, mate)
        mate.git("gc", "--quiet", "--prune=now")
        push = push_and_wait_for_download(mate)
        assert f"since {commits} commits" in push.err
        assert "downloading the new published model" in push.warnings[0]
        assert "not in this clone" not in push.err

    push = push_and_wait_for_download(mate)
    assert "since 4 commits" in push.err
    assert "downloading" not in push.err
    mate.kcojit("uninstall")
    assert not (mate.path / ".git/kcojit").exists()


def test_a_partial_clone_downloads_nothing_if_background_work_is_off(clone, teammate):
    clone.change()
    clone.push()
    publish(clone)
    mate = teammate("--filter=blob:none")
    mate.install()
    fetch_a_new_model(clone, mate)

    for _ in range(2):
        push = push_and_wait_for_download(mate)
        assert "since 2 commits" in push.err
        assert "git cat-file -e" in push.warnings[0]


def test_an_ordinary_fetch_works_before_any_model_and_brings_each_new_one(clone, teammate):
    mate = teammate()
    before = mate.snapshot()
    mate.install()
    mate.git("fetch", "--prune")
    for _ in range(2):
        model = publish(clone)
        mate.git("fetch")
        assert mate.git("rev-parse", "refs/kcojit/model") == model

    mate.kcojit("uninstall")

    assert mate.git("for-each-ref", "refs/kcojit") == ""
    assert mate.snapshot() == before


def test_only_the_remote_with_a_model_gets_the_refspec(clone, teammate):
    mate = teammate()
    mate.git("remote", "rename", "origin", "upstream")
    mate.git("remote", "add", "origin", str(Repo.init(mate.path.with_name("fork.git"), "--bare").path))
    mate.install()
    assert model_remotes(mate) == ["origin"]
    model = publish(clone)
    mate.git("config", "--add", "remote.upstream.fetch", REFSPEC)
    assert "pruning can delete it" in mate.kcojit("status").out

    mate.install()

    assert model_remotes(mate) == ["upstream"]
    mate.git("fetch", "--all", "--prune")
    assert mate.git("rev-parse", "refs/kcojit/model") == model


def test_a_model_on_a_branch_never_touches_local_branches(clone, teammate):
    model = publish(clone)
    clone.origin.git("update-ref", "refs/heads/model", model)
    mate = teammate()
    mate.git("branch", "model")
    mate.git("branch", "model-rewrite")
    branches = mate.git("for-each-ref", "refs/heads")
    mate.write({".kcojit.yml": "model_ref: refs/heads/model\n"})

    mate.install()
    mate.git("fetch", "--prune")

    assert mate.git("rev-parse", "refs/kcojit/model") == model
    mate.write({".kcojit.yml": "uninstalling needs no settings"})
    assert mate.kcojit("uninstall").code == 0
    assert model_remotes(mate) == []
    assert mate.git("for-each-ref", "refs/heads") == branches


def test_a_model_on_a_branch_can_be_replaced_from_another_clone(clone, teammate):
    for publisher in (teammate(), clone):
        publisher.write({".kcojit.yml": "model_ref: refs/heads/model\n"})

        assert publisher.kcojit("train", "--publish").code == 0

    assert clone.origin.git("rev-parse", "model") == clone.git("rev-parse", "refs/kcojit/model")


@pytest.mark.parametrize("branch", ["main", "unfetched"])
def test_a_model_is_never_published_over_code(clone, teammate, branch):
    mate = teammate()
    mate.change()
    mate.git("push", "origin", "main:unfetched")
    before = clone.origin.git("for-each-ref")
    clone.write({".kcojit.yml": f"model_ref: refs/heads/{branch}\n"})

    outcome = clone.kcojit("train", "--publish")

    assert outcome.code == 1
    assert "would overwrite" in outcome.err
    assert clone.origin.git("for-each-ref") == before


def test_offline_it_trains_and_keeps_the_refspec_for_later(clone):
    clone.origin.path.rename(clone.origin.path.with_name("unreachable"))
    (line,) = clone.install().err.splitlines()
    assert "cannot ask origin for a published model" in line
    assert clone.kcojit("status", "--format=json").json["model"]["commits"] == 1
    assert model_remotes(clone) == ["origin"]


def test_a_shallow_clone_gets_the_hook_and_learns_what_is_missing(clone, teammate):
    clone.change()
    clone.push()
    mate = teammate("--depth=1")
    assert "--unshallow" in mate.install().err
    id = mate.commit("Add more", {"more.py": "x = 1\n"})
    push = mate.push()
    assert (push.went_through, push.scored, len(push.warnings)) == (True, [id[:7]], 1)


def test_an_empty_repository_gets_the_hook_and_learns_what_is_missing(repo, as_clone):
    clone = as_clone(repo)
    assert "no commits yet" in clone.install().err
    clone.add_remote("origin")
    assert "would not bring a published model" in clone.kcojit("status").out
    assert clone.scores_next_push()


def test_a_model_published_to_a_branch_is_used_and_no_local_branch_is_touched(clone):
    clone.write({".kcojit.yml": "model_ref: refs/heads/model\n"})
    own = clone.change()
    clone.git("branch", "model")

    assert clone.kcojit("train", "--publish").code == 0
    (clone.path / ".git/kcojit/model.npz").unlink()

    assert clone.git("rev-parse", "refs/heads/model") == own
    assert load_newest(Repository.discover(clone.path)).source == "published"
