"""Hook managers, and `core.hooksPath`."""

import json
from pathlib import Path

import pytest
import yaml

from kcojit.hook.launcher import HOOK_LINE, add_block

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


def prek(clone, *more_hooks):
    return "prek", *pre_commit(clone, *more_hooks)[1:]


def prek_in_a_file(clone):
    """With git 2.54, prek otherwise registers itself in the configuration."""
    return *prek(clone), "--git-dir=.git"


def simple_git_hooks(clone):
    settings = {"simple-git-hooks": {"pre-push": THEIR_CHECK}}
    clone.commit("Use simple-git-hooks", {"package.json": json.dumps(settings)})
    return ("simple-git-hooks",)


def both_run_once(clone):
    id = clone.change()
    veto = clone.path.with_name("veto")
    veto.touch()
    assert not clone.push().went_through
    veto.unlink()
    push = clone.push()
    assert (push.out + push.err).count("their check") == 1
    return push.scores(id)


each_manager = pytest.mark.parametrize("manager", [husky, lefthook, pre_commit, prek])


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


@pytest.mark.parametrize("manager", [husky, lefthook, simple_git_hooks])
def test_status_notices_a_manager_that_the_project_adopts_later(hooked, manager):
    hooked.tool(*manager(hooked))
    hooked.push()
    status = hooked.kcojit("status")
    assert status.code == 1
    assert (
        f"{manager.__name__.replace('_', '-')} has taken its place. Run 'kcojit install' again." in status.out
    )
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


@pytest.mark.parametrize("manager", [pre_commit, prek_in_a_file])
def test_an_earlier_hook_a_manager_and_kcojit_all_run_once_whoever_installs_last(clone, manager):
    clone.script(clone.hook, "#!/bin/sh\necho my own hook\n")
    command = manager(clone)
    clone.push()
    clone.install()
    for step in (lambda: clone.tool(*command), clone.install, lambda: clone.tool(*command)):
        step()
        id = clone.change()
        push = clone.push()
        assert push.scores(id)
        assert (push.out.count("my own hook"), push.out.count("their check")) == (1, 1)

    clone.tool(*command, "--overwrite")
    assert f"{command[0]} runs {clone.hook}.legacy, which was" in clone.kcojit("status").out


def test_prek_in_a_hooks_folder_of_the_project_can_reinstall_itself(clone):
    clone.git("config", "core.hooksPath", ".githooks")
    command = prek(clone)
    clone.tool(*command)
    clone.push()
    clone.install()
    clone.tool(*command)
    assert clone.kcojit("status").code == 0
    assert both_run_once(clone)


def test_a_line_in_the_file_that_prek_generates_is_replaced_by_the_launcher(clone):
    clone.tool(*prek_in_a_file(clone))
    clone.push()
    generated = clone.hook.read_text()
    add_block(clone.hook, HOOK_LINE)
    clone.install()
    assert clone.hook.read_text() == generated
    assert both_run_once(clone)


def test_a_manager_that_overwrites_the_launcher_on_each_install(clone):
    command = simple_git_hooks(clone)
    clone.push()
    clone.tool(*command)
    before = clone.snapshot()
    for _ in range(2):
        clone.install()
        assert both_run_once(clone)
        clone.tool(*command)
        assert clone.kcojit("status").code == 1
    clone.kcojit("uninstall")
    assert clone.snapshot() == before


def install_overcommit(clone):
    """Do what `overcommit --install` does to the hook, without needing Ruby."""
    if clone.hook.exists() and "OVERCOMMIT_DISABLE" not in clone.hook.read_text():
        (clone.hook.parent / "old-hooks").mkdir(exist_ok=True)
        clone.hook.replace(clone.hook.parent / "old-hooks/pre-push")
    clone.script(clone.hook, f'#!/bin/sh\n[ -z "$OVERCOMMIT_DISABLE" ] || exit 0\n{THEIR_CHECK}\n')


@pytest.mark.parametrize("overcommit_is_first", [True, False])
def test_overcommit_keeps_the_hook_that_it_saved(clone, overcommit_is_first):
    own = "#!/bin/sh\necho my own hook\n"
    clone.script(clone.hook, own)
    if overcommit_is_first:
        install_overcommit(clone)
    clone.install()

    install_overcommit(clone)

    assert "overcommit has taken its place" in clone.kcojit("status").out
    clone.install()
    assert both_run_once(clone)
    clone.kcojit("uninstall")
    assert (clone.hook.parent / "old-hooks/pre-push").read_text() == own


@each_manager
def test_turning_the_hook_off_silences_kcojit_but_not_the_manager(clone, manager):
    clone.tool(*manager(clone))
    clone.install()
    clone.git("config", "hook.kcojit.enabled", "false")
    clone.change()
    push = clone.push()
    assert push.scores()
    assert (push.out + push.err).count("their check") == 1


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


@pytest.mark.parametrize("manager", [pre_commit, prek])
def test_the_hook_for_pre_commit_scores_blocks_and_defers_to_the_launcher(clone, manager):
    (entry,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = manager(clone, entry | {"language": "system"})  # Building its environment takes a network.
    clone.tool(*command)
    clone.git("remote", "remove", "origin")
    clone.add_remote("fresh")
    clone.git("remote", "rename", "fresh", "origin")
    assert clone.push().scores(*clone.git("rev-list", "HEAD").split())
    assert clone.kcojit("status", "--format=json").json["hook"]["through"] == command[0]

    clone.commit("Set a threshold", {".kcojit.yml": "block_above: 0\n", "more.py": "x = 1\n"})
    assert not clone.push().went_through
    clone.commit("Mistype it", {".kcojit.yml": "block: 0\n"})
    push = clone.push()
    assert (push.went_through, len(push.warnings)) == (True, 1)

    clone.git("config", "hook.kcojit.enabled", "false")
    clone.change()
    assert clone.push().scores()
    clone.git("config", "--unset", "hook.kcojit.enabled")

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
