"""Read the cases of red_prs.py, and make each one's branch in a clone. red_prs/README.md has the format."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The user's git settings must not change a commit id, and Python caches bytecode as it does for a user.
ENVIRONMENT = {
    **os.environ,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Developer",
    "GIT_AUTHOR_EMAIL": "developer@example.com",
    "GIT_COMMITTER_NAME": "Developer",
    "GIT_COMMITTER_EMAIL": "developer@example.com",
    "PYTHONDONTWRITEBYTECODE": "",
}


@dataclass(frozen=True)
class Case:
    """One red pull request. `corpus` is the name of the folder that it was read from, with its parent's."""

    id: str
    corpus: str
    fields: Json

    @property
    def project(self) -> str:
        return str(self.fields["repo"]).partition("/")[2]

    @property
    def kind(self) -> str:
        return str(self.fields["kind"])

    @property
    def commits(self) -> list[Json]:
        """The `head` and `edits` of each commit, oldest first. A case of one commit holds them itself."""
        return list(self.fields.get("commits", [self.fields]))


@dataclass(frozen=True)
class Branch:
    """The ids of the commits that were made for a case. `guilty` is None if the branch is innocent."""

    base: str
    commits: list[str]
    guilty: str | None


class Clone:
    """A spare clone, whose work tree may be overwritten, and the environment beside it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.python = Path(f"{self.folder}.env", "bin", "python")

    def git(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        command = ["git", "-C", str(self.folder), *arguments]
        done = subprocess.run(command, input=stdin, env={**ENVIRONMENT, **(env or {})}, capture_output=True)
        if done.returncode:
            raise SystemExit(f"git {arguments[0]} failed in {self.folder}: {done.stderr.decode().strip()}")
        return done.stdout

    def git_text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.git(*arguments, stdin=stdin, env=env).decode(errors="replace").strip()

    def check_out(self, commit: str) -> None:
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.git("clean", "--quiet", "--force", "-d")

    def make_branch(self, case: Case) -> Branch:
        """Write the case's commits, under refs/red-base/ID and refs/red/ID. The work tree is not touched."""
        start = case.fields["base"]
        base_edits = case.fields.get("base_edits", [])
        base = start
        if base_edits:
            base = self._commit(start, base_edits, parent=start)

        commits = []
        tip = base
        for commit in case.commits:
            tip = self._commit(commit["head"], base_edits + commit["edits"], parent=tip)
            commits.append(tip)
        self.git("update-ref", f"refs/red-base/{case.id}", base)
        self.git("update-ref", f"refs/red/{case.id}", tip)

        if case.kind == "D":
            return Branch(base, commits, guilty=None)
        return Branch(base, commits, guilty=commits[case.fields.get("truth_commit", 0)])

    def write_tree(self, start: str, edits: Sequence[Json]) -> str:
        """Return the id of the tree that the commit `start` has after the edits."""
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("read-tree", start, env=index)
            for edit in edits:
                path = edit["path"]
                mode, content = "100644", b""
                if entry := self.git_text("ls-files", "--stage", "--", path, env=index):
                    mode, blob = entry.split()[:2]
                    content = self.git("cat-file", "blob", blob)
                blob = self.git_text("hash-object", "-w", "--stdin", stdin=self._apply(edit, content))
                self.git("update-index", "--add", "--cacheinfo", mode, blob, path, env=index)
            return self.git_text("write-tree", env=index)

    def _commit(self, start: str, edits: Sequence[Json], parent: str) -> str:
        # The real commit's date makes the id the same on every machine.
        date, _, subject = self.git_text("log", "-1", "--format=%cI %s", start).partition(" ")
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        tree = self.write_tree(start, edits)
        return self.git_text("commit-tree", "-p", parent, "-m", subject, tree, env=dates)

    def _apply(self, edit: Json, content: bytes) -> bytes:
        lines = content.splitlines(keepends=True)
        if "columns" in edit:
            line = bytearray(lines[edit["line"] - 1])
            line[slice(*edit["columns"])] = edit["text"].encode()
            lines[edit["line"] - 1] = bytes(line)
            return b"".join(lines)
        if "text" in edit:
            return str(edit["text"]).encode()

        theirs = self.git("cat-file", "blob", f"{edit['from']}:{edit['path']}")
        if "lines" not in edit:
            return theirs
        first, last = edit["lines"]
        their_first, their_last = edit["their_lines"]
        lines[first - 1 : last] = theirs.splitlines(keepends=True)[their_first - 1 : their_last]
        return b"".join(lines)


def read_cases(source: Path) -> Iterator[Case]:
    """Read a .jsonl file of cases, a .json file that holds one, or a folder of such files."""
    if source.is_dir():
        for path in sorted([*source.glob("*.json"), *source.glob("*.jsonl")]):
            yield from read_cases(path)
        return

    corpus = "/".join(source.resolve().parent.parts[-2:])
    text = source.read_text(encoding="utf-8")
    if source.suffix == ".json":
        yield Case(source.stem, corpus, json.loads(text))
        return
    for line in text.splitlines():
        fields = json.loads(line)
        yield Case(fields["id"], corpus, fields)
