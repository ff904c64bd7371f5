"""Hook managers, and `core.hooksPath`."""

import json
from pathlib import Path

import pytest
import yaml

from kcojit.push.launcher import HOOK_LINE

from support import Repo

THEIR_CHECK = "echo their check; test ! -e ../veto"


def husky(clone):
    clone.commit("Use husky", {".husky/pre-push": f"grep -q refs/heads/main\n{THEIR_CHECK}\n"})
    return ("husky",)


def lefthook(clone):
    settings = {"pre-push": {"commands": {"check": {"run": THEIR_CHECK}}}}
    clone.commit("Use lefthook", {"lefthook.yml": yaml.dump(settings)})
    return "lefthook", "install"


def pre_commit(clone, *more_hooks):
    check = {"id": "check", "name": "their check", "entry": f"sh -c '{THEIR_CHECK}'", "language": "system"}
    settings = {"repos": [{"repo": "local", "hooks": [check, *more_hooks]}]}
    clone.commit("Use pre-commit", {".pre-commit-config.yaml": yaml.dump(settings)})
    return "pre-commit", "install", "--hook-type=pre-push"


def both_run_once(clone):
    id = clone.change()
    veto = clone.path.with_name("veto")
    veto.touch()
    assert not clone.push().went_through
    veto.unlink()
    push = clone.push()
    assert (push.out + push.err).count("their check") == 1
    return push.scores(id)


each_manager = pytest.mark.parametrize("manager", [husky, lefthook, pre_commit])


@each_manager
def test_a_manager_that_came_first_keeps_working_and_can_reinstall_itself(clone, manager):
    command = manager(clone)
    clone.push()
    clone.tool(*command)
    clone.install()
    clone.tool(*command)
    clone.install()
    clone.tool(*command)
    assert clone.kcojit("status").code == 0
    assert both_run_once(clone)


@each_manager
def test_uninstalling_restores_a_manager(clone, manager):
    clone.tool(*manager(clone))
    before = clone.snapshot()
    clone.install()
    clone.kcojit("uninstall")
    assert clone.snapshot() == before


@each_manager
def test_a_project_whose_manager_is_installed_later(clone, manager):
    command = manager(clone)
    clone.push()
    clone.install()
    clone.tool(*command)
    assert both_run_once(clone)
    clone.kcojit("uninstall")
    assert [path for path in clone.path.glob(".git/hooks*/*") if "kcojit" in path.read_text()] == []


@pytest.mark.parametrize("manager", [husky, lefthook])
def test_status_notices_a_manager_that_the_project_adopts_later(hooked, manager):
    hooked.tool(*manager(hooked))
    hooked.push()
    status = hooked.kcojit("status")
    assert status.code == 1
    assert f"{manager.__name__} has taken its place. Run 'kcojit install' again." in status.out
    hooked.install()
    assert both_run_once(hooked)


@each_manager
@pytest.mark.usefixtures("config_hooks")
def test_a_current_git_outlives_any_manager_and_needs_no_project_file(hooked, manager):
    assert hooked.scores_next_push()
    hooked.tool(*manager(hooked))
    hooked.push("--no-verify")
    assert both_run_once(hooked)
    hooked.install()
    assert hooked.git("status", "--porcelain") == ""
    assert hooked.kcojit("status", "--format=json").json["hook"]["through"] == "git configuration"


def test_lefthook_scores_a_branch_other_than_the_current_one(clone):
    clone.tool(*lefthook(clone))
    clone.push()
    clone.write({"lefthook-local.yml": "source_dir_local: .mine"})
    clone.install()
    assert clone.git("status", "--porcelain") == ""
    id = clone.change()
    clone.git("branch", "side")
    clone.git("reset", "--hard", "HEAD~")
    assert clone.push("origin", "side").scores(id)
    clone.kcojit("uninstall")
    assert (clone.path / "lefthook-local.yml").read_text() == "source_dir_local: .mine"


def test_personal_lefthook_entries_are_left_to_their_owner(clone):
    clone.tool(*lefthook(clone))
    clone.push()
    own = "pre-push:\n  parallel: false\n"
    clone.write({"lefthook-local.yml": own})
    listing = clone.kcojit("install").refusal.partition("lefthook-local.yml: ")[2]
    assert (clone.path / "lefthook-local.yml").read_text() == own
    clone.write({"lefthook-local.yml": f"{own}  commands:\n    {listing}\n"})
    clone.install()
    assert clone.scores_next_push()
    clone.kcojit("uninstall")
    clone.change()
    assert clone.push().scores()


HUSKY_4 = {".git/hooks/husky.sh": f"{THEIR_CHECK}; exit\n"}, '. "$(dirname "$0")/husky.sh"\n'
HUSKY_8 = (
    {".git/hooks/_/husky.sh": '[ -n "$again" ] || { again=1 sh -e "$0" "$@"; exit; }\n'},
    f'. "$(dirname -- "$0")/_/husky.sh"\n{THEIR_CHECK}\n',
)


@pytest.mark.parametrize(("helper", "hook"), [HUSKY_4, HUSKY_8], ids=["4", "8"])
def test_the_preamble_of_an_old_husky_exits_or_runs_the_hook_again(clone, helper, hook):
    clone.write(helper)
    clone.script(clone.hook, f"#!/bin/sh\n{hook}")
    clone.install()
    assert both_run_once(clone)


def test_the_hook_for_pre_commit_scores_blocks_and_defers_to_the_launcher(clone):
    (entry,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    clone.tool(
        *pre_commit(clone, entry | {"language": "system"})
    )  # Building its environment takes a network.
    clone.git("remote", "remove", "origin")
    clone.add_remote("fresh")
    clone.git("remote", "rename", "fresh", "origin")
    assert clone.push().scores(*clone.git("rev-list", "HEAD").split())
    assert clone.kcojit("status", "--format=json").json["hook"]["through"] == "pre-commit"

    clone.commit("Set a threshold", {".kcojit.yml": "block_above: 0\n", "more.py": "x = 1\n"})
    assert not clone.push().went_through
    clone.commit("Mistype it", {".kcojit.yml": "block: 0\n"})
    push = clone.push()
    assert (push.went_through, len(push.warnings)) == (True, 1)

    clone.write({".kcojit.yml": None})
    clone.install()
    assert clone.scores_next_push()


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_a_shared_hooks_folder_is_left_alone_and_the_printed_line_works(clone, scope, tmp_path):
    theirs = f"#!/bin/sh\n{THEIR_CHECK}\n"
    shared = clone.script(tmp_path / "shared/pre-push", theirs)
    clone.git("config", scope, "core.hooksPath", str(shared.parent))

    assert clone.kcojit("install").refusal.endswith(f"this line: {HOOK_LINE}")

    assert [(path, path.read_text()) for path in tmp_path.glob("shared*/*")] == [(shared, theirs)]
    assert not json.loads(clone.kcojit("status", "--format=json").out)["hook"]["active"]
    shared.write_text(theirs.replace("\n", f"\n{HOOK_LINE}\n", 1))
    clone.install()
    assert both_run_once(clone)
    clone.kcojit("uninstall")
    clone.change()
    assert clone.push().scores()


@pytest.mark.usefixtures("config_hooks")
def test_a_current_git_needs_nothing_from_a_shared_hooks_folder(clone, tmp_path):
    clone.git("config", "--global", "core.hooksPath", str(tmp_path / "shared"))
    clone.install()
    assert clone.scores_next_push()
    clone.commit("Set a threshold", {".kcojit.yml": "block_above: 0\n", "more.py": "x = 1\n"})
    assert not clone.push().went_through
    assert not (tmp_path / "shared").exists()


@pytest.mark.parametrize("has_hook", [True, False])
@pytest.mark.parametrize("way", ["core.hooksPath", "link"])
def test_a_hooks_folder_in_the_project(clone, way, has_hook):
    clone.script(f".githooks/{'pre-push' if has_hook else 'post-merge'}", f"#!/bin/sh\n{THEIR_CHECK}\n")
    clone.commit("Share hooks")
    if way == "link":
        clone.hook.parent.rename(clone.path / ".git/samples")
        clone.hook.parent.symlink_to("../.githooks")
    else:
        clone.git("config", "core.hooksPath", ".githooks")
    clone.push()
    before = clone.snapshot()

    clone.install()

    assert clone.git("status", "--porcelain") == ("M .githooks/pre-push" if has_hook else "")
    clone.git("update-index", "--assume-unchanged", *([".githooks/pre-push"] if has_hook else []))
    assert both_run_once(clone) if has_hook else clone.scores_next_push()
    clone.kcojit("uninstall")
    assert clone.snapshot() == before


def test_a_committed_line_serves_the_team_and_stays(clone, as_clone, tmp_path):
    clone.script(".githooks/pre-push", f"#!/bin/sh\n{THEIR_CHECK}\n")
    clone.git("config", "core.hooksPath", ".githooks")
    clone.install()
    clone.commit("Share hooks")
    clone.git("worktree", "add", "-b", "side", str(tmp_path / "linked"))
    clone.push()
    assert as_clone(Repo(tmp_path / "linked")).scores_next_push()

    assert "since it is committed" in clone.kcojit("uninstall").err

    assert clone.git("status", "--porcelain") == ""
    clone.change()
    assert clone.push().scores()
