"""Compare the Action's speed with 0.2.0's: PYTHONPATH=tests python benchmarks/action.py CLONE

The fake GitHub hosts CLONE on loopback, with its last three commits as a pull request. Each job runs all the
steps of `action.yml` as on a new runner: a fresh copy of the Action, and an empty tool cache. The versions
alternate. A stand-in for actions/cache unpacks a local archive, and pip keeps its own download cache, so
neither side waits for large downloads. Only pip's lookups use the network.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fake_github import FakeGitHub
from fake_github.composite import NESTED_ACTIONS, Composite
from support import Repo

ROOT = Path(__file__).parents[1]
OLD_COMMIT = "8ac813c"  # 0.2.0
PULL_COMMITS = 3


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # What the job left in RUNNER_TEMP and in the tool cache.


class Bench:
    def __init__(self, folder: Path, github: FakeGitHub, clone: Path) -> None:
        self.folder = folder
        repo = Repo(clone).clone(folder / "repo", "--single-branch")
        head = repo.git("rev-parse", "HEAD")
        repo.git("switch", "--quiet", "--force-create", "main", f"HEAD~{PULL_COMMITS}")
        self.project = github.host(repo)
        self.pull = self.project.propose(head)
        (folder / "cache").mkdir()

        subprocess.run(["git", "archive", "--output", folder / "old.tar", OLD_COMMIT], cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "old.tar", folder / "old")
        for name in ("kcojit", "locks"):
            shutil.copytree(ROOT / name, folder / "new" / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "action.yml", folder / "new")

    def score(self, version: str, **inputs: str) -> Cost:
        comments = self.project.comments[self.pull["number"]]
        comments.clear()
        cost = self.job(version, "pull_request", {"pull_request": self.pull}, comment="always", **inputs)
        if len(comments) != 1:
            raise SystemExit(f"the {version} Action posted no comment")
        return cost

    def green_run(self, version: str) -> Cost:
        run = self.project.finish_run(self.pull, "success")
        return self.job(version, "workflow_run", {"workflow_run": run})

    def job(self, version: str, event_name: str, event: dict[str, Any], **inputs: str) -> Cost:
        home = self.folder / "job"
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(self.folder / version, home / "action")
        for name in ("workspace", "runner/temp", "runner/tools"):
            (home / name).mkdir(parents=True)
        (home / "event.json").write_text(json.dumps({"repository": self.project.json} | event))
        environment = os.environ | {
            "GITHUB_SERVER_URL": self.project.github.url,
            "GITHUB_API_URL": self.project.github.api_url,
            "GITHUB_REPOSITORY": self.project.full_name,
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": str(home / "event.json"),
            "GITHUB_WORKSPACE": str(home / "workspace"),
            "GITHUB_OUTPUT": str(home / "outputs"),
            "GITHUB_STEP_SUMMARY": str(home / "summary"),
            "RUNNER_TEMP": str(home / "runner/temp"),
            "RUNNER_TOOL_CACHE": str(home / "runner/tools"),
            "FAKE_CACHE": str(self.folder / "cache"),
            "PIP_CACHE_DIR": str(self.folder / "pip"),
            "PATH": f"{Path(sys.executable).resolve().parent}{os.pathsep}{os.environ['PATH']}",
        }
        action = Composite(home / "action", inputs, NESTED_ACTIONS)

        with output_to(home / "log"):
            started, cpu_before = time.perf_counter(), children_cpu()
            code = action.run(environment)
            wall, cpu = time.perf_counter() - started, children_cpu() - cpu_before
        if code:
            raise SystemExit((home / "log").read_text())
        size = sum(path.lstat().st_size for path in (home / "runner").rglob("*"))
        return Cost(wall, cpu, size / 1e6)


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


@contextmanager
def output_to(path: Path) -> Iterator[None]:
    """Send the standard output of child processes to a file."""
    original = os.dup(1)
    with path.open("wb") as file:
        os.dup2(file.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(original, 1)
        os.close(original)


def show(name: str, costs: list[Cost], old_costs: list[Cost]) -> None:
    new, old = median(costs), median(old_costs)
    print(
        f"{name:<20} wall {new.wall / old.wall:.2f} ({new.wall:.1f} s / {old.wall:.1f} s)   "
        f"CPU {new.cpu / old.cpu:.2f} ({new.cpu:.1f} s / {old.cpu:.1f} s)   "
        f"disk {new.megabytes:.0f} MB / {old.megabytes:.0f} MB",
        flush=True,
    )


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, metavar="CLONE")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, FakeGitHub(Path(scratch, "github")) as github:
        bench = Bench(Path(scratch), github, arguments.clone.resolve())
        bench.job("new", "schedule", {})  # This publishes a model, and fills the cache.
        bench.job("old", "schedule", {})  # Both versions can read this one's model.

        old, warm, uncached, old_green, green = [], [], [], [], []
        for _ in range(arguments.rounds):
            old.append(bench.score("old"))
            warm.append(bench.score("new"))
            uncached.append(bench.score("new", cache="false"))
            old_green.append(bench.green_run("old"))
            green.append(bench.green_run("new"))
        show("score, warm cache", warm, old)
        show("score, no cache", uncached, old)
        show("diagnose, green run", green, old_green)


if __name__ == "__main__":
    main()
