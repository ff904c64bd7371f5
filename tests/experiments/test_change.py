"""What counts as the change, and what the scratch copy starts from."""

import os

import pytest

from kcojit.experiments.change import read_change
from kcojit.git.repository import Repository
from kcojit.git.work_tree import untracked_files


def changed_files(repo):
    repository = Repository.discover(repo.path)
    return read_change(repository, "HEAD", untracked_files(repository)).files


@pytest.mark.parametrize(("autocrlf", "ending"), [("true", b"\n"), ("true", b"\r\n"), ("input", b"\r\n")])
def test_line_endings_that_git_converts_are_no_change(repo, autocrlf, ending):
    repo.commit("Start", {"edited.py": "a\nb\n", "saved.py": "a\n"})
    repo.git("config", "core.autocrlf", autocrlf)
    (repo.path / "edited.py").write_bytes(b"a" + ending + b"c" + ending)
    (repo.path / "saved.py").write_bytes(b"a" + ending)

    files = changed_files(repo)

    assert [(file.path, file.old.data) for file in files] == [("edited.py", b"a" + ending + b"b" + ending)]


def test_line_endings_that_git_keeps_are_a_change(repo):
    repo.commit("Start", {"data.csv": "a\n"})
    (repo.path / "data.csv").write_bytes(b"a\r\n")

    assert [file.old.data for file in changed_files(repo)] == [b"a\n"]


def test_an_installation_and_a_new_file_time_are_no_change(repo):
    repo.commit("Start", {"a.py": "a\n"})
    os.utime(repo.path / "a.py", (1, 1))
    repo.write({"src/shop.egg-info/PKG-INFO": "", "env/pyvenv.cfg": "", "env/lib/b.py": "", "new.py": ""})

    assert [file.path for file in changed_files(repo)] == ["new.py"]
