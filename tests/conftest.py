import csv
import json
import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings

from kcojit.cli.main import main
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.risk.training import retrain
from kcojit.settings import Settings

from histories import learnable
from support import Repo

pytest.register_assert_rewrite("runner_contract")
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private_git(tmp_path_factory):
    """Keep the developer's git configuration, and any enclosing repository, out of the tests."""
    config = tmp_path_factory.mktemp("home") / "gitconfig"
    config.write_text("[user]\nname = dev1\nemail = dev1@example.invalid\n[maintenance]\nauto = false\n")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("GIT_", "GITHUB_", "KCOJIT_"))]:
            patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path_factory.getbasetemp()))
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_bytecode_from_subprocesses():
    """Python would run stale bytecode if a test edited a file twice in one second and kept its size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        yield


@pytest.fixture
def repo(tmp_path):
    return Repo.init(tmp_path / "repo")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line with which the command failed."""
        assert self.code != 0
        assert self.out == ""
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def kcojit(capfd, monkeypatch, tmp_path):
    """Run `kcojit -C folder ...` in this process. The folder may be a Repo."""

    def run(folder, *arguments):
        monkeypatch.chdir(tmp_path)
        capfd.readouterr()
        try:
            code = main(["-C", str(getattr(folder, "path", folder)), *map(str, arguments)])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture
def mined(kcojit):
    """The rows of `kcojit mine` by commit, with numbers for values."""

    def run(repo, *arguments):
        outcome = kcojit(repo, "mine", *arguments, "--output", "-")
        assert outcome.code == 0, outcome.err
        rows = csv.DictReader(outcome.out.splitlines())
        return {row["commit"]: {key: float(row[key]) for key in row if key != "commit"} for row in rows}

    return run


@pytest.fixture(scope="session")
def _trained_original(tmp_path_factory, _private_git):
    repo = learnable(tmp_path_factory.mktemp("trained") / "repo")
    repository = Repository.discover(repo.path)
    retrain(repository, mine(repository), Settings())
    return repo


@pytest.fixture
def trained(_trained_original, tmp_path):
    """A repository of 500 commits, with a model learned from them."""
    copy = Repo(shutil.copytree(_trained_original.path, tmp_path / "trained"))
    copy.clock = _trained_original.clock
    return copy
