"""The `explain` step that repeats a test step, with the same command, shell, folder and environment."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from kcojit.workflows.document import as_list, as_map, as_text
from kcojit.workflows.expressions import Expressions
from kcojit.workflows.workflow import Step, Workflow, calls_to

_UNIX_LABEL = re.compile(r"ubuntu|linux|macos", re.IGNORECASE)
_WINDOWS_LABEL = re.compile(r"windows", re.IGNORECASE)
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")


def choose_id(step: Step) -> str:
    """Return the step's id, or a new one that is free in every job that holds the step."""
    if step.text("id"):
        return step.text("id")
    steps = list(step.workflow.steps())
    job_ids = {other.job_id for other in steps if other.data is step.data}
    taken = {other.text("id").lower() for other in steps if other.job_id in job_ids}
    id = "tests"
    number = 1
    while id in taken:
        number += 1
        id = f"tests-{number}"
    return id


def explain_step(step: Step, id: str, action: str, workflows: Sequence[Workflow]) -> dict[str, Any]:
    """Return the step to add after `step`, whose id is or will be `id`."""
    has_failed = f"steps.{id}.outcome == 'failure'"
    added: dict[str, Any] = {"name": "Explain the failed tests", "if": f"failure() && {has_failed}"}
    if step.data.get("continue-on-error", "false") != "false":
        # `failure()` is false after such a step, and the new one must not fail the job either.
        added["if"] = f"${{{{ !cancelled() && {has_failed} }}}}"
        added["continue-on-error"] = "true"
    added["uses"] = action

    inputs = {
        "command": "explain",
        "run": step.text("run"),
        "shell": step.run_setting("shell") or _default_shell(step, workflows),
        "working-directory": step.run_setting("working-directory"),
        "timeout": step.text("timeout-minutes"),
        "name": _job_name(step, workflows),
    }
    added["with"] = {name: value for name, value in inputs.items() if value}
    if step.data.get("env"):
        added["env"] = step.data["env"]
    return added


def _default_shell(step: Step, workflows: Sequence[Workflow]) -> str:
    """Return the shell that GitHub uses if none is named, or nothing if the Action's default will do."""
    container = step.job.get("container")
    image = as_text(container) or as_text(as_map(container).get("image"))
    if image and not image.startswith("${{"):
        return "sh"

    # Unlike `shell: bash`, GitHub's default ignores a failure on the left of a pipe.
    bash = "bash -e {0}" if _PIPE.search(step.text("run")) else ""
    runs_on = step.job.get("runs-on")
    labels = as_list(as_map(runs_on).get("labels") or runs_on)
    runners = Expressions(step, workflows).variants(" ".join(map(as_text, labels)))
    if all(map(_WINDOWS_LABEL.search, runners)):
        return "pwsh"
    if all(map(_UNIX_LABEL.search, runners)):
        return bash
    return f"${{{{ runner.os == 'Windows' && 'pwsh' || '{bash or 'bash'}' }}}}"


def _job_name(step: Step, workflows: Sequence[Workflow]) -> str:
    """Return a name that tells the calls of a reusable workflow apart, or nothing for other workflows."""
    calls = [job for _, job in calls_to(step.workflow, workflows)]
    if not calls:
        return ""
    name = f"{PurePosixPath(step.workflow.path).stem} / {step.job_id}"
    declared = as_map(as_map(step.workflow.events.get("workflow_call")).get("inputs"))
    for input in declared:
        values = {as_text(as_map(job.get("with")).get(input)) for job in calls}
        if len(values) > 1 or "matrix." in values.pop():
            name += f" ${{{{ inputs.{input} }}}}"
    return name
