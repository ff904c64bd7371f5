import json

import pytest
from markdown_it import MarkdownIt

from kcojit.git.repository import Repository
from kcojit.hook import status
from kcojit.risk.store import load_newest, local_path, publish
from kcojit.settings import Settings


def test_a_healthy_clone_shows_its_hook_and_the_model_s_quality(trained, as_clone):
    clone = as_clone(trained)
    clone.write({".kcojit.yml": "block_above: 0.8\n"})
    clone.install()

    status = clone.kcojit("status", "--format=json").json

    assert status["hook"] == {
        "active": True,
        "enabled": True,
        "through": "hook file",
        "file": str(clone.hook),
    }
    assert (status["model"]["source"], status["problems"], status["advice"]) == ("local", [], [])
    for format in ("text", "markdown"):
        shown = clone.kcojit("status", "--format", format).out
        facts = (
            str(clone.hook),
            "Local model",
            " ago",
            f"AUC {status['model']['quality']['auc']:.2f}",
            "0.8",
        )
        assert all(fact in shown for fact in facts)


def test_a_model_that_the_hook_would_pass_over_is_pointed_out(trained, as_clone, monkeypatch):
    monkeypatch.setattr(status, "MAX_UNSEEN_COMMITS", 2)
    clone = as_clone(trained)
    clone.install()
    clone.change()
    clone.change()
    assert clone.kcojit("status", "--format=json").json["advice"] == []

    clone.change()

    (advice,) = clone.kcojit("status", "--format=json").json["advice"]
    assert "over 2 commits behind" in advice


def test_before_installing_it_only_advises(clone):
    clone.write({".kcojit.yaml": "block_above: 0.8\n"})
    settings, hook, model = clone.kcojit("status", "--format=json").json["advice"]
    assert settings == ".kcojit.yaml is not read. Put its settings in .kcojit.yml."
    assert "kcojit install" in hook
    assert "kcojit train" in model


def test_each_fault_comes_with_its_cure(hooked):
    hooked.write({".kcojit.yml": "<b>@team</b>: 1\n"})
    hooked.hook.chmod(0o644)
    local_path(Repository.discover(hooked.path)).write_bytes(b"damaged")

    status = hooked.kcojit("status", "--format=json")

    assert status.code == 1
    settings, hook, model = json.loads(status.out)["problems"]
    assert "Use one of" in settings
    assert "kcojit install" in hook
    assert "kcojit train" in model
    page = MarkdownIt().render(hooked.kcojit("status", "--format=markdown").out)
    assert "<b>" not in page


def test_a_clone_that_cannot_score_is_not_approved(hooked):
    hooked.change()
    blob = hooked.git("ls-tree", "-r", "HEAD").splitlines()[-1].split()[2]
    hooked.commit("Change every module", dict.fromkeys(hooked.git("ls-files").split(), "x = 1\n"))
    (hooked.path / ".git/objects" / blob[:2] / blob[2:]).unlink()

    status = hooked.kcojit("status", "--format=json")

    assert status.code == 1
    (problem,) = json.loads(status.out)["problems"]
    assert problem.startswith("the hook cannot score: ")
    assert "git fsck" in problem


@pytest.mark.parametrize("hooks", ["personal_config", "config_hooks"])
def test_a_hook_that_is_turned_off_is_silent_and_status_says_so(request, clone, hooks):
    request.getfixturevalue(hooks)
    clone.script(clone.hook, "#!/bin/sh\necho my own hook\n")
    clone.write({".kcojit.yml": "block_above: 0\n"})
    clone.git("config", "--global", "hook.kcojit.enabled", "Off")
    assert "installed, but turned off" in clone.install().out
    clone.change()

    push = clone.push("--quiet", "origin", "main")

    assert (push.went_through, push.out + push.err) == (True, "my own hook\n")
    assert "Turned off." in clone.kcojit("status").out
    hook = clone.kcojit("status", "--format=json").json["hook"]
    assert (hook["active"], hook["enabled"]) == (False, False)
    clone.git("config", "hook.kcojit.enabled", "true")
    clone.change()
    assert not clone.push().went_through


def test_an_old_model_is_explained(hooked, age_model):
    age_model(hooked, 40)
    assert "local model is 40 days old. Run 'kcojit train'." in hooked.kcojit("status").out
    repository = Repository.discover(hooked.path)
    publish(repository, load_newest(repository).model, "origin", Settings.model_ref)
    local_path(repository).unlink()
    assert "published model is 40 days old. Run a plain 'git fetch'" in hooked.kcojit("status").out


@pytest.mark.parametrize("command", ["install", "uninstall", "status"])
def test_outside_a_repository(kcojit, tmp_path, command):
    assert "not in a git repository" in kcojit(tmp_path, command).refusal


def test_install_changes_nothing_when_the_settings_are_bad(clone):
    clone.write({".kcojit.yml": "retrian: false\n"})
    before = clone.snapshot()
    assert "Did you mean 'retrain'?" in clone.kcojit("install").refusal
    assert clone.kcojit("uninstall").out == "The hook was not installed.\n"
    assert clone.snapshot() == before
