"""The root and the commit of a trace, whatever git says."""

import pytest

from kcojit.traces.working_dir import WorkingDir, list_files


@pytest.mark.parametrize("layout", ["branch", "packed", "detached", "worktree"])
@pytest.mark.parametrize("trouble", ["no git", "another owner", "variables"])
def test_the_root_and_commit_are_right(repo, monkeypatch, tmp_path_factory, layout, trouble):
    commit = repo.commit("Start", {"backend/cart.py": ""})
    root, elsewhere = repo.path, tmp_path_factory.mktemp("elsewhere")
    if layout == "packed":
        repo.git("pack-refs", "--all")
    elif layout == "detached":
        repo.git("switch", "--quiet", "--detach")
    elif layout == "worktree":
        root = elsewhere / "linked"
        repo.git("worktree", "add", "--quiet", str(root))
        repo.commit("Move on", {"other.py": ""})
    variables = {
        "no git": {"PATH": str(elsewhere)},
        "another owner": {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"},
        "variables": {"GIT_DIR": str(repo.path / ".git"), "GIT_CEILING_DIRECTORIES": str(root)},
    }
    for name, value in variables[trouble].items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(root / "backend")

    working_dir = WorkingDir.current()

    assert (working_dir.root, working_dir.commit) == (root, commit)
    assert "backend/cart.py" in list_files(working_dir)["tracked"]
    assert (working_dir.repository is not None) == (trouble == "variables")
