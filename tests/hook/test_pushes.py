"""Which commits a push scores, and when it is stopped."""

import os
import shutil
import sys

from kcojit.hook.push import MAX_COMMITS

from support import Repo, source


def test_a_trained_model_scores_each_commit_and_explains_the_risky_one(trained, as_clone):
    clone = as_clone(trained)
    clone.add_remote("origin")
    clone.push()
    assert "Local model" in clone.install().out
    ids = [clone.change(1), clone.change(900), clone.commit("Explain", {"README.md": "Words\n"})]

    push = clone.push("--porcelain", "origin", "main")

    assert push.scores(*ids)
    assert "900 lines" in push.err
    assert "Local model" in push.err
    assert [line[:2] for line in push.out.splitlines()] == ["To", " \t", "Do"]


def test_several_branches_score_their_union_once(hooked):
    shared = hooked.change()
    hooked.git("switch", "--create", "side")
    side = hooked.change()
    hooked.git("switch", "main")
    own = hooked.change()
    assert hooked.push("--all", "origin").scores(shared, side, own)


def test_deletions_and_empty_pushes_say_nothing(hooked):
    assert hooked.push("origin", "main:old", "main:older").scores()
    for push in (hooked.push(), hooked.push("origin", ":old")):
        assert push.went_through
        assert "kcojit" not in push.out + push.err
    id = hooked.change()
    assert hooked.push("origin", ":older", "main").scores(id)
    assert hooked.origin.git("branch", "--format=%(refname:short)") == "main"


def test_tags_are_peeled_and_those_of_other_objects_are_skipped(hooked):
    id = hooked.change()
    for name, target in (
        ("v1", "HEAD"),
        ("tree", "HEAD^{tree}"),
        ("blob", f"HEAD:{hooked.git('ls-files').split()[0]}"),
    ):
        hooked.git("tag", "--annotate", "--message", name, name, target)
    assert hooked.push("origin", "tree", "blob").scores()
    assert hooked.push("origin", "v1").scores(id)


def test_a_forced_push_scores_the_difference(hooked):
    hooked.change()
    hooked.change()
    hooked.push("--no-verify")
    hooked.git("reset", "--hard", "HEAD~")
    rewritten = hooked.change()
    assert hooked.push("--force").scores(rewritten)


def test_a_remote_tip_that_was_never_fetched_is_ignored(hooked, tmp_path):
    other = hooked.origin.clone(tmp_path / "other")
    other.commit("Elsewhere", {"other.py": source(2)})
    other.git("push")
    id = hooked.change()
    assert hooked.push("--force").scores(id)


def test_an_address_serves_as_the_remote_and_an_expression_as_the_ref(hooked):
    hooked.git("remote", "remove", "origin")
    id = hooked.commit("Three plain words", {"words.py": source(2)})
    hooked.change()
    assert hooked.push(str(hooked.origin.path), "HEAD^{/Three plain words}:main").scores(id)


def test_the_first_push_of_a_sha256_repository_scores_its_root(tmp_path, as_clone):
    clone = as_clone(Repo.init(tmp_path / "wide", "--object-format=sha256"))
    clone.add_remote("origin", "--object-format=sha256")
    id = clone.change()
    clone.install()
    assert clone.push().scores(id)


def test_a_long_push_shows_its_riskiest_commits_and_a_count(trained, as_clone):
    clone = as_clone(trained)
    clone.add_remote("origin")
    clone.install()
    push = clone.push()
    assert f"{clone.git('rev-list', '--count', 'HEAD')} new commits (of the newest {MAX_COMMITS}" in push.err
    assert len(push.scored) == 5


def test_models_and_notes_are_not_scored(hooked):
    hooked.change()
    hooked.write({".kcojit.yml": "model_ref: refs/heads/risk-model\n"})
    hooked.git("notes", "add", "--message", "A note")
    targets = ("HEAD:refs/kcojit/model", "HEAD:refs/heads/risk-model", "refs/notes/commits")
    assert hooked.push("origin", *targets).scores()


def test_only_a_commit_above_the_threshold_stops_a_push(hooked):
    hooked.commit("Set a threshold", {".kcojit.yml": "block_above: 0\n"})
    assert hooked.push().went_through  # It changes no source, so its probability is 0, which is not above 0.
    id = hooked.change()

    stopped = hooked.push()

    assert not stopped.went_through
    assert hooked.origin.git("rev-parse", "main") != id
    (warning,) = stopped.warnings
    assert all(part in warning for part in (id[:7], "block_above", "KCOJIT_ALLOW=1", "--no-verify"))
    assert hooked.push(env={"KCOJIT_ALLOW": "1"}).scores(id)


def test_a_linked_worktree_and_the_main_one_share_the_hook(clone, as_clone, tmp_path):
    clone.git("worktree", "add", "-b", "side", str(tmp_path / "linked"))
    linked = as_clone(Repo(tmp_path / "linked"))
    linked.clock = clone.clock + 1
    linked.install()
    assert linked.scores_next_push()
    assert clone.scores_next_push()


def test_a_push_from_inside_the_git_directory_is_scored(hooked, as_clone):
    id = hooked.change()

    assert as_clone(Repo(hooked.path / ".git")).push().scores(id)


def test_the_checkout_cannot_shadow_kcojit_and_a_short_path_is_enough(hooked, tmp_path):
    trap = "raise SystemExit(77)\n"
    id = hooked.commit("Shadow", {"kcojit/__init__.py": trap, "numpy.py": trap, "argparse.py": trap})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(os.path.realpath(shutil.which("git")))
    assert hooked.push(env={"PYTHONPATH": ".", "PATH": str(tmp_path / "bin")}).scores(id)


def test_the_hook_imports_only_what_it_needs(hooked, tmp_path):
    log = tmp_path / "imports"
    python = hooked.script(".git/python", f'#!/bin/sh\nexec {sys.executable} -X importtime "$@" 2>{log}\n')
    hooked.hook.write_text(hooked.hook.read_text().replace(sys.executable, str(python)))

    assert hooked.push("origin", "main:backup").scores()
    assert "kcojit.hook.push" in log.read_text()
    assert "numpy" not in log.read_text()
    assert hooked.scores_next_push()
    assert "numpy" in log.read_text()
    imported = {line.split()[-1] for line in log.read_text().splitlines()}
    needless = {"sklearn", "scipy", "requests", "yaml", "kcojit.hook.launcher", "kcojit.hook.model_download"}
    assert "kcojit.hook.background" in imported
    assert imported & needless == set()
