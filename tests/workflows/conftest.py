import textwrap

import pytest
import yaml

ACTION = "acme/tools@v1"


class Folder:
    """The workflows of a repository, and kcojit's commands for them."""

    def __init__(self, repo, kcojit):
        self.repo = repo
        self.path = repo.path / ".github/workflows"
        self._kcojit = kcojit

    def write(self, name, text):
        self.repo.write({f".github/workflows/{name}": textwrap.dedent(text).lstrip("\n")})

    def replace(self, name, old, new):
        assert old in self.text(name)
        self.write(name, self.text(name).replace(old, new))

    def text(self, name):
        return (self.path / name).read_bytes().decode()

    def files(self):
        return {path.name: path.read_bytes() for path in self.path.glob("*")}

    def data(self, name):
        return yaml.load(self.text(name).replace("\n\t#", "\n#"), yaml.CSafeLoader)

    def steps(self, name="ci.yml", job="test"):
        return self.data(name)["jobs"][job]["steps"]

    def followed(self):
        return self.data("kcojit-diagnose.yml")[True]["workflow_run"]["workflows"]

    def init(self):
        """Run `init`, and check that it only added lines and that a second run changes nothing."""
        before = self.files()
        outcome = self._kcojit(self.repo, "init", "--action", ACTION)
        assert outcome.code == 0, outcome.err
        after = self.files()
        for name, content in before.items():
            if not content.endswith(b"\n") and after[name] != content:
                content += b"\n"
            remaining = iter(after[name].splitlines(keepends=True))
            assert all(line in remaining for line in content.splitlines(keepends=True))
        assert self._kcojit(self.repo, "init").code == 0
        assert self.files() == after
        return outcome.out


@pytest.fixture
def workflows(repo, kcojit):
    return Folder(repo, kcojit)
