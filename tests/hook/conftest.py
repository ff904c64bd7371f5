import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from kcojit.git.repository import Repository
from kcojit.hook import launcher
from kcojit.risk.store import load_newest, save_local

from support import DAY, Repo, git_version, source

_cached_interpreter_error = cache(launcher.interpreter_error)


def skip_without(tool):
    """Skip the test, except in a CI job that is meant to have every tool."""
    if os.environ.get("REQUIRE_HOOK_TOOLS"):
        pytest.fail(f"{tool} is not installed")
    pytest.skip(f"{tool} is not installed")


class Push:
    def __init__(self, done):
        self.went_through = done.returncode == 0
        self.out, self.err = done.stdout, done.stderr
        text = self.out + self.err
        self.scored = sorted(re.findall(r"\b([0-9a-f]{7})  (?:low|medium|high) ", text))
        self.warnings = [line for line in text.splitlines() if re.match(r"\W*kcojit: (?!risk of)", line)]

    def scores(self, *ids):
        """Whether the push succeeded, and showed exactly these commits, each once, with no warning."""
        assert self.went_through, self.err
        assert self.warnings == []
        assert self.scored == sorted(id[:7] for id in ids), self.out + self.err
        return True


class Clone(Repo):
    """A work tree with a bare `origin`, and kcojit at hand."""

    def __init__(self, repo, kcojit):
        super().__init__(repo.path)
        self.clock = repo.clock
        self.kcojit = lambda *arguments: kcojit(self, *arguments)
        self.hook = self.path / ".git/hooks/pre-push"

    def add_remote(self, name, *options):
        remote = Repo.init(self.path.with_name(f"{name}.git"), "--bare", *options)
        self.git("remote", "add", name, str(remote.path))
        return remote

    def install(self):
        outcome = self.kcojit("install")
        assert outcome.code == 0, outcome.err
        return outcome

    def change(self, lines=3):
        return self.commit("Add a module", {f"src/module_{self.clock}.py": source(lines)})

    def push(self, *arguments, env=None):
        return Push(self.run("push", *(arguments or ("origin", "HEAD")), env=env))

    def scores_next_push(self):
        id = self.change()
        return self.push().scores(id)

    def script(self, path, text, mode=0o755):
        self.write({path: text})
        (self.path / path).chmod(mode)
        return self.path / path

    def tool(self, *command):
        if not shutil.which(command[0]):
            skip_without(command[0])
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def snapshot(self):
        """Everything that an installation may touch, apart from its model."""
        others = {"objects", "refs", "logs", "index", "COMMIT_EDITMSG", "FETCH_HEAD", "kcojit", "src"}
        tops = [path for path in (*self.path.iterdir(), *self.path.glob(".git/*")) if path.name not in others]
        paths = [path for top in tops if top.name != ".git" for path in (top, *top.rglob("*"))]
        return {
            path: path.readlink()
            if path.is_symlink()
            else (path.stat().st_mode, path.is_dir() or path.read_bytes())
            for path in paths
        }


@pytest.fixture(autouse=True)
def personal_config(tmp_path, monkeypatch):
    """A global configuration to write to. It makes any git use hook files.

    It also rules out background work, and a time-out on a busy machine.
    """
    path = Path(shutil.copy(os.environ["GIT_CONFIG_GLOBAL"], tmp_path / "gitconfig"))
    path.write_text(path.read_text() + "[kcojit]\nretrain = false\ntimeout = 600\n")
    # An empty value clears the events of a configured hook, and the environment is read last.
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "hook.kcojit.event")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(path))
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.setenv("PREK_HOME", str(tmp_path / "prek"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return path


@pytest.fixture(autouse=True, scope="module")
def _check_each_interpreter_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launcher, "interpreter_error", _cached_interpreter_error)
        yield


@pytest.fixture
def config_hooks(monkeypatch, personal_config):
    if git_version() < (2, 54):
        skip_without("git 2.54")
    monkeypatch.delenv("GIT_CONFIG_COUNT")


@pytest.fixture
def hold(tmp_path, monkeypatch):
    """A path. Background jobs wait while it exists, then run at a priority that a busy machine can serve."""
    path = tmp_path / "hold"
    nice = tmp_path / "no-nice/nice"
    nice.parent.mkdir()
    nice.write_text(f'#!/bin/sh\nwhile [ -e {path} ]; do sleep 0.02; done\nshift 2\nexec "$@"\n')
    nice.chmod(0o755)
    monkeypatch.setenv("PATH", str(nice.parent), prepend=os.pathsep)
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture
def as_clone(kcojit):
    return lambda repo: Clone(repo, kcojit)


@pytest.fixture
def clone(repo, as_clone):
    """One commit, pushed. Not installed yet."""
    clone = as_clone(repo)
    clone.change()
    clone.origin = clone.add_remote("origin")
    clone.git("push", "--quiet", "--set-upstream", "origin", "main")
    return clone


@pytest.fixture
def hooked(clone):
    clone.install()
    return clone


@pytest.fixture
def age_model():
    """Make a clone's local model so many days older."""

    def age(clone, days):
        repository = Repository.discover(clone.path)
        model = load_newest(repository).model
        info = replace(model.info, trained_at=model.info.trained_at - days * DAY)
        save_local(repository, replace(model, info=info))

    return age
