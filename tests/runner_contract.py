"""What every runner must do. A runner's test file subclasses `RunnerContract` and supplies an `example`."""

import shutil
import subprocess
from dataclasses import dataclass

import pytest

from kcojit.runners.launch import RunOptions, record
from kcojit.runners.protocol import Selection
from kcojit.runners.registry import runner_named
from kcojit.traces.reading import load_traces

from support import Repo


@dataclass
class Example:
    """A committed project with one failing test, at least one passing test, and one bug.

    The failing test reads the variable CONTRACT_SECRET and puts it in its failure message.
    """

    repo: Repo
    command: list[str]
    failing: str  # Test ids.
    passing: str
    path: str  # The file, function and line of the bug, which the passing test does not run.
    function: str
    line: int
    fixed: str  # The text of that file without the bug.
    broken: str  # A text of that file that does not load or compile.


SECRET = "s3cr3t" + "v4lu3"


class RunnerContract:
    @pytest.fixture(autouse=True)
    def _secret(self, monkeypatch):
        monkeypatch.setenv("CONTRACT_SECRET", SECRET)

    def test_a_run_is_recorded_and_can_be_reproduced(self, example, kcojit):
        plain = subprocess.run(example.command, cwd=example.repo.path, capture_output=True)
        traced = kcojit(example.repo, "trace", "--", *example.command)
        found = kcojit(example.repo, "diagnose", "--no-diff", "--format=json")
        tests = {test.id: test for test in load_traces([example.repo.path / "kcojit-traces"], print).tests}

        assert traced.code == plain.returncode != 0
        assert example.repo.git("status", "--porcelain") == ""
        assert (tests[example.failing].outcome, tests[example.passing].outcome) == ("failed", "passed")
        assert example.line in tests[example.failing].lines.by_path()[example.path]
        assert example.line not in tests[example.passing].lines.by_path().get(example.path, ())
        assert tests[example.failing].traceback
        best = found.json["functions"][0]
        assert (best["path"], best["name"]) == (example.path, example.function)
        assert SECRET not in found.out

        def reproduce():
            command = found.json["reproduce"]
            return subprocess.run(command, shell=True, cwd=example.repo.path, capture_output=True).returncode

        assert reproduce() != 0
        example.repo.write({example.path: example.fixed})
        assert reproduce() == 0

    def test_selected_tests_run_on_a_copy(self, example, tmp_path):
        root, copy = example.repo.path, tmp_path / "copy" / example.repo.path.name
        first = record(example.command, tmp_path / "first", RunOptions(folder=root, wants_invocations=True))
        (invocation,) = [each for each in first.invocations if example.failing in each.tests]
        shutil.copytree(root, copy, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        selection = Selection("only", [example.failing], invocation.tests)
        runner = runner_named(invocation.runner)
        again = runner.select(invocation, selection, root, copy)

        def outcomes(output, **more):
            options = RunOptions(
                folder=again.folder,
                environment=again.environment,
                runners=[runner],
                selection=selection,
                is_rerun=True,
                **more,
            )
            files = record(again.command, tmp_path / output, options).files
            return {test.id: test for test in load_traces(files, print).tests} if files else {}

        assert invocation.tests[example.failing].has_failed
        assert not invocation.tests[example.passing].has_failed
        (same,) = outcomes("same").values()
        assert (same.id, same.outcome) == (example.failing, "failed")
        assert example.line in same.lines.by_path()[example.path]

        (copy / example.path).write_text(example.fixed)
        (fixed,) = outcomes("fixed", records_lines=False).values()
        assert (fixed.id, fixed.outcome, fixed.lines.paths) == (example.failing, "passed", ())

        (copy / example.path).write_text(example.broken)
        broken = outcomes("broken", records_lines=False)
        assert example.failing not in broken
        assert "failed" in {test.outcome for test in broken.values()}
