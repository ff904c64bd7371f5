"""Run kcojit or `git bisect run` on the branch of one case of red_prs.py."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from red_prs_cases import ENVIRONMENT, Branch, Case, Clone, Json

# With -P, a package in the clone cannot hide one that kcojit imports.
KCOJIT = [sys.executable, "-P", "-m", "kcojit"]
MAX_SECONDS = 900
MAX_TRIES_BY_CHANCE = 20


class RunError(Exception):
    """A command gave no result that can be scored."""


def explain(case: Case, clone: Clone, branch: Branch, traces: Path) -> Json:
    options = ["--output", str(traces), "--base", branch.base, "--format", "json"]
    if "timeout" in case.fields:
        options += ["--timeout", str(case.fields["timeout"])]
    return _parse(_run_until_red(case, clone, [*KCOJIT, "explain", *options, "--", *_pytest(case, clone)]))


def rank(case: Case, clone: Clone, branch: Branch, traces: Path) -> Json:
    tests = [*_time_limit(case), *_pytest(case, clone)]
    _run_until_red(case, clone, [*KCOJIT, "trace", "--output", str(traces), "--", *tests])
    diagnose = [*KCOJIT, "diagnose", str(traces), "--base", branch.base, "--format", "json"]
    return _parse(_run(case, clone, diagnose))


def bisect(case: Case, clone: Clone, branch: Branch) -> Json:
    """Return the commit that git blames and its number of test runs. As usual, the base is taken as good."""
    if len(branch.commits) == 1:
        return {"commit": branch.commits[0], "runs": 0}

    clone.git("bisect", "start", branch.commits[-1], branch.base)
    try:
        tests = [*_time_limit(case), *_pytest(case, clone), "--exitfirst"]
        done = _run(case, clone, ["git", "bisect", "run", *tests])
        if done.returncode:
            raise RunError(f"git bisect run ended with {done.returncode}: {done.stderr[-500:]}")
        log = clone.git_text("bisect", "log").splitlines()
        runs = sum(line.startswith(("git bisect good", "git bisect bad")) for line in log)
        return {"commit": clone.git_text("rev-parse", "refs/bisect/bad"), "runs": runs}
    finally:
        clone.git("bisect", "reset")


def _pytest(case: Case, clone: Clone) -> list[str]:
    return [str(clone.python), "-m", "pytest", *case.fields["pytest"]]


def _time_limit(case: Case) -> list[str]:
    """Return the start of a command that interrupts a case that hangs, as a developer would."""
    if "timeout" not in case.fields:
        return []
    return ["timeout", "--signal=INT", str(case.fields["timeout"])]


def _run(case: Case, clone: Clone, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    # Unlike subprocess's own limit, `timeout` also ends the command's children.
    return subprocess.run(
        ["timeout", "--kill-after=10", str(MAX_SECONDS), *command],
        cwd=clone.folder,
        env=ENVIRONMENT | case.fields.get("env", {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )


def _run_until_red(case: Case, clone: Clone, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Run the command. A case that fails by chance is run again, since nobody diagnoses a green run."""
    tries = 1
    if case.fields.get("fault") == "chance":
        tries = MAX_TRIES_BY_CHANCE
    for _ in range(tries):
        done = _run(case, clone, command)
        if done.returncode:
            return done
    raise RunError("the tests passed: check the environment against the case's requirements")


def _parse(done: subprocess.CompletedProcess[str]) -> Json:
    try:
        return dict(json.loads(done.stdout))
    except json.JSONDecodeError:
        raise RunError(
            f"kcojit printed no JSON and ended with {done.returncode}: {done.stderr[-500:]}"
        ) from None
