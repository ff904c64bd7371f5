"""Undo real fixes in a project of any language, and see whether kcojit finds them.

    python benchmarks/undone_fixes.py CLONE --fixes 4 --branches 2 -- go test ./...

CLONE is a spare clone whose tests pass at origin/HEAD. Its work tree is overwritten. The script takes the
newest fixes that change a test and at most two source files, and undoes each one's source on that tip.
A fix is skipped if it no longer applies, if the tests still pass, or if they no longer compile.

rank      The place of the first function that the undoing changed, in `kcojit diagnose --no-diff`.
sampled   The same with the lines of only some passing tests, if the trace has those of many more.
verdict   What `kcojit explain` says of a branch of the project's newest commits plus the undoing.
cost      The processor time of `kcojit trace` against a plain run, on the green tip and on a red one.
"""

import argparse
import io
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from red_prs_cases import ENVIRONMENT, Clone, Json
from red_prs_runs import KCOJIT

from kcojit.diagnosis.diagnose import diagnose
from kcojit.git.diffs import Changes, Diff, read_files
from kcojit.history.messages import is_fix
from kcojit.history.paths import FileKind, classify
from kcojit.runners.sampling import MAX_PASSING_TESTS
from kcojit.traces.reading import load_traces
from kcojit.traces.trace import MODULE, Function, Lines, Trace

MAX_COMMITS = 1_000
MAX_SOURCE_FILES = 2
SAMPLE_SIZES = (MAX_PASSING_TESTS, 20)
DRAWS = 5
TIP = "origin/HEAD"


class Commit(NamedTuple):
    id: str
    subject: str
    sources: list[str]
    has_tests: bool


class Project:
    def __init__(self, clone: Clone, command: Sequence[str], traces: Path) -> None:
        self.clone = clone
        self._command = command
        self._traces = traces
        self._traced = [*KCOJIT, "trace", "--output", str(traces), "--", *command]

    def source_commits(self, paths: Sequence[str] = ()) -> Iterator[Commit]:
        """Yield the commits that change source, newest first."""
        log = self.clone.git_text(
            *("log", "--no-merges", f"--max-count={MAX_COMMITS}", "--name-only", "--full-diff"),
            *("--format=%x00%h %s", TIP, "--", *paths),
        )
        for entry in log.split("\0")[1:]:
            title, *files = filter(None, entry.splitlines())
            id, _, subject = title.partition(" ")
            sources = [file for file in files if classify(file) is FileKind.SOURCE]
            if sources:
                yield Commit(id, subject, sources, FileKind.TEST in map(classify, files))

    def undo(self, fix: Commit) -> Changes:
        """Commit the undoing on top of the tip. Return the lines that it changed, or none if it conflicts."""
        self.clone.check_out(TIP)
        patch = self.clone.git("show", "--format=", fix.id, "--", *fix.sources)
        apply = ["git", "apply", "--reverse", "--index"]
        if subprocess.run(apply, cwd=self.clone.folder, input=patch, capture_output=True).returncode:
            return {}
        self.clone.git("commit", "--quiet", "--no-verify", "--message=Simplify")
        undoing = self.clone.git("diff", "--unified=0", TIP, "HEAD")
        return Diff(read_files(io.BytesIO(undoing)), "").changed_lines()

    def record(self) -> Trace | None:
        """Return the trace of a run in which a test ran and failed."""
        if self._run(self._traced).returncode == 0:
            return None
        trace = load_traces([self._traces], print)
        has_red_test = any(test.parts.names for test in trace.failures)
        return trace if has_red_test else None

    def explain(self, base: str) -> Json:
        options = ["--output", str(self._traces), "--base", base, "--format", "json"]
        done = self._run([*KCOJIT, "explain", *options, "--", *self._command])
        if not done.stdout:
            raise SystemExit(f"explain gave no result: {done.stderr[-500:].decode(errors='replace')}")
        return dict(json.loads(done.stdout))

    def cost(self, runs: int) -> str:
        rounds = [(self._seconds(self._command), self._seconds(self._traced)) for _ in range(runs)]
        plain, traced = map(min, zip(*rounds, strict=True))
        return f"{traced / plain:.2f} ({traced:.1f} s against {plain:.1f} s)"

    def _seconds(self, command: Sequence[str]) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self._run(command)
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)

    def _run(self, command: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            command, cwd=self.clone.folder, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True
        )


def faulty_functions(trace: Trace, changes: Changes) -> set[tuple[str, str, int]]:
    """Return the innermost function of each changed line. A module counts only if no function changed."""
    functions: set[Function] = set()
    for path, lines in changes.items():
        in_file = [function for function in trace.functions if function.path == path]
        for line in lines:
            around = [function for function in in_file if function.first <= line <= function.last]
            if around:
                functions.add(min(around, key=lambda function: function.last - function.first))
    if not functions:
        return {(path, MODULE, 0) for path in changes}
    return {(function.path, function.name, function.first) for function in functions}


def rank_of(trace: Trace, changes: Changes) -> float:
    faulty = faulty_functions(trace, changes)
    for rank, function in enumerate(diagnose(trace).functions, 1):
        line = 0 if function.name == MODULE else function.line
        if (function.path, function.name, line) in faulty:
            return rank
    return float("inf")


def sampled_rank(trace: Trace, changes: Changes, size: int) -> float:
    """Return the median rank when only `size` random passing tests keep their lines."""
    passing = sorted(trace.ids_with("passed"))
    ranks = []
    for seed in range(DRAWS):
        left_out = set(passing).difference(random.Random(seed).sample(passing, size))
        tests = [replace(test, lines=Lines()) if test.id in left_out else test for test in trace.tests]
        ranks.append(rank_of(replace(trace, tests=tests), changes))
    return statistics.median(ranks)


def describe_ranks(trace: Trace, changes: Changes) -> str:
    recorded = sum(test.outcome == "passed" and bool(test.lines.paths) for test in trace.tests)
    failed = len(trace.ids_with("failed"))
    text = f"rank {rank_of(trace, changes):g}; {failed} of {len(trace.tests)} tests fail"
    if recorded > 5 * MAX_PASSING_TESTS:
        for size in SAMPLE_SIZES:
            text += f"; sampled to {size}: rank {sampled_rank(trace, changes, size):g}"
    return text


def describe_verdict(result: Json, changes: Changes) -> str:
    """A confirmation is right if each of its places holds an undone line."""
    verdict = result["verdict"]
    is_false = verdict in ("already_failing", "unreliable")
    for place in result["confirmed"]:
        first, last = place["lines"]
        is_false |= changes.get(place["path"], set()).isdisjoint(range(first, last + 1))
    names = ", ".join(place["name"] for place in result["confirmed"])
    return f"{'FALSE ' * is_false}{verdict} {names}; {result['experiments']}"


def measure(project: Project, arguments: argparse.Namespace) -> None:
    newest = list(project.source_commits())[: arguments.commits]
    base = f"{newest[-1].id}^"
    if arguments.cost:
        project.clone.check_out(TIP)
        project.record()  # This fills the caches of the compiler and of the runner.
        print(f"cost, green: {project.cost(arguments.cost)}", flush=True)

    done = 0
    for fix in project.source_commits(arguments.path):
        if done == arguments.fixes:
            break
        is_usable = is_fix(fix.subject) and fix.has_tests and len(fix.sources) <= MAX_SOURCE_FILES
        changes = project.undo(fix) if is_usable and fix not in newest else {}
        if not changes:
            continue
        trace = project.record()
        if trace is None:
            print(f"{fix.id} skipped: no test ran and failed", flush=True)
            continue

        done += 1
        print(f"{fix.id} {describe_ranks(trace, changes)}  ({fix.subject[:50]})", flush=True)
        if done == 1 and arguments.cost:
            print(f"cost, red: {project.cost(arguments.cost)}", flush=True)
        if done <= arguments.branches:
            print(f"{fix.id} verdict {describe_verdict(project.explain(base), changes)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("--fixes", type=int, default=4, help="how many to rank")
    parser.add_argument("--branches", type=int, default=2, help="how many of those also to explain")
    parser.add_argument("--commits", type=int, default=3, help="the project's source commits on a branch")
    parser.add_argument("--cost", type=int, default=0, metavar="RUNS", help="take the least of this many")
    parser.add_argument("--path", action="append", default=[], help="take only fixes under this path")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:end])
    command = sys.argv[end + 1 :]
    if not command:
        parser.error("give the test command after --")
    with tempfile.TemporaryDirectory() as traces:
        measure(Project(Clone(arguments.clone), command, Path(traces)), arguments)


if __name__ == "__main__":
    main()
