"""What benchmarks/app.py sends: pull requests, their runs and traces, and a GitHub that often fails."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fake_github import Fault, Reply, zipped
from support import Repo, source

REPOSITORIES = 10  # Each an installation of its own.
_FILES, _LINES, _TESTS = 30, 60, 200
_WAVE = 20  # Runs that finish together, and are announced in any order.
_PLENTY = 10**6


@dataclass
class Pull:
    project: Any
    json: Any
    newest_run: int = 0
    faulty_file: str = ""

    @property
    def has_one_right_comment(self) -> bool:
        bodies = self.project.bodies(self.json)
        if len(bodies) != 1:
            return False
        stamps, first_file = (
            re.findall(r" run=(\d+)\.1 ", bodies[0]),
            re.findall(r"part\d+\.py", bodies[0])[:1],
        )
        return stamps == [str(self.newest_run)] and first_file == [self.faulty_file]


def open_pulls(app: Any, folder: Path, count: int) -> list[Pull]:
    repo = Repo.init(folder)
    repo.commit("Start", {_path(file): source(_LINES) for file in range(_FILES)})
    repo.git("switch", "--quiet", "--create", "feature")
    head = repo.commit("Rework", {_path(file): source(_LINES, "new") for file in range(3)})
    projects = [app.github.host(repo, f"team{number}/shop") for number in range(REPOSITORIES)]
    for project in projects:
        app.install(project)
    homes = (projects[number % REPOSITORIES] for number in range(count))
    return [Pull(home, home.propose(head, branch=f"change{number}")) for number, home in enumerate(homes)]


def finish_runs(pulls: list[Pull], count: int, chance: random.Random) -> Iterator[tuple[Any, Any]]:
    """Projects and runs. Each run blames another file than the one before, so a stale comment shows."""
    traces = {_path(file): _trace(file, chance) for file in range(3)}
    order = pulls + chance.choices(pulls, k=count - len(pulls))
    chance.shuffle(order)

    def finish(pull: Pull) -> tuple[Any, Any]:
        run = pull.project.finish_run(pull.json, workflow=pull.json["number"])
        pull.newest_run = run["id"]
        pull.faulty_file = chance.choice([path for path in traces if path != pull.faulty_file])
        pull.project.upload(run, "kcojit-trace-tests", traces[pull.faulty_file])
        return pull.project, run

    def waves() -> Iterator[tuple[Any, Any]]:
        for start in range(0, count, _WAVE):
            with pulls[0].project.github.lock:
                wave = list(map(finish, order[start : start + _WAVE]))
            yield from chance.sample(wave, len(wave))

    return waves()


def inject_errors(github: Any) -> None:
    """Each kind strikes among the requests that the earlier kinds have spared: a tenth in all."""
    limit = Reply.error(403, "You have exceeded a secondary rate limit", {"retry-after": "1"})
    github.faults += [
        Fault("", Reply.error(502, "Server Error"), _PLENTY, chance=0.07),
        Fault("", limit, _PLENTY, chance=0.032),
        # The answer comes only after the App has given up on it.
        Fault("POST .*/comments", None, _PLENTY, after_effect=True, delay=16, chance=0.1),
    ]


def count_injected_errors(github: Any) -> list[int]:
    return [_PLENTY - fault.times for fault in github.faults]


def _path(file: int) -> str:
    return f"part{file}.py"


def _trace(faulty: int, chance: random.Random) -> bytes:
    """Each test calls a dozen functions, and fails if the first one of the faulty file is among them."""
    functions = [
        (file, f"function{line}", line, line + 9) for file in range(_FILES) for line in range(1, _LINES, 10)
    ]
    tests = []
    for number in range(_TESTS):
        lines = defaultdict[int, list[int]](list)
        for file, _, first, last in sorted(chance.sample(functions, 12)):
            lines[file] += range(first, last + 1)
        outcome = "failed" if 1 in lines.get(faulty, ()) else "passed"
        tests.append({"id": f"tests/test_all.py::test_{number}", "outcome": outcome, "lines": lines})
    trace = {"files": list(map(_path, range(_FILES))), "functions": functions, "tests": tests}
    artifact: bytes = zipped({"trace.json": json.dumps(trace)})
    return artifact
