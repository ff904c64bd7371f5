"""Checking the workflows that use kcojit, and saying how to fix each problem."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kcojit.git.repository import Repository
from kcojit.workflows import own_workflows
from kcojit.workflows.document import as_map, as_text
from kcojit.workflows.explain_step import explain_step
from kcojit.workflows.project import ProjectFiles
from kcojit.workflows.survey import Survey, command_of, explained_ids
from kcojit.workflows.workflow import Step, as_pattern, matches, read_workflows, started_by

_PERMISSIONS = {
    "score": {"contents": "read", "pull-requests": "write"},
    "train": {"contents": "write", "issues": "read", "pull-requests": "read"},
    "diagnose": {"actions": "read", "contents": "read", "pull-requests": "write"},
}
_RUN_INIT = "Run 'kcojit init'."


@dataclass
class WorkflowStatus:
    """The state of the workflows in the work tree."""

    commands: dict[str, int] = field(default_factory=dict)  # How many steps run each command of the Action.
    problems: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def check_workflows(repository: Repository) -> WorkflowStatus:
    workflows, unreadable = read_workflows(repository.root)
    survey = Survey(ProjectFiles(repository), workflows)
    status = WorkflowStatus()
    for command in map(command_of, survey.own_steps):
        status.commands[command] = status.commands.get(command, 0) + 1

    for path, reason in unreadable.items():
        if survey.own_steps or "kcojit" in path:
            status.problems.append(f"{path} cannot be checked: {reason}. Correct the file.")
    paths = [workflow.path for workflow in workflows]
    for command in own_workflows.TEMPLATES:
        path = own_workflows.default_path(command)
        if path in paths and command not in status.commands:
            status.problems.append(f"{path} no longer runs kcojit's '{command}'. Delete it. {_RUN_INIT}")
    if not survey.own_steps:
        return status

    for step in survey.own_steps:
        status.problems += _permission_problems(step, survey)
    for step in survey.steps_with("explain"):
        _check_explain_step(step, survey, status)
    status.problems += _name_problems(survey)
    _check_test_steps(survey, status)
    if survey.steps_with("explain", "trace") and "diagnose" not in status.commands:
        status.advice.append("no workflow runs 'diagnose'. Unless you use the App, run 'kcojit init'.")
    return status


def _permission_problems(step: Step, survey: Survey) -> Iterator[str]:
    if "token" in step.inputs:
        return
    command = command_of(step)
    needed = dict(_PERMISSIONS.get(command, {}))
    is_on_pull_requests = started_by("pull_request", step.workflow, survey.workflows)
    if command == "score" and (step.inputs.get("comment") == "never" or not is_on_pull_requests):
        del needed["pull-requests"]

    granted = step.job.get("permissions", step.workflow.data.get("permissions"))
    if granted is None and "workflow_call" in step.workflow.events:
        return  # The caller grants them.
    if granted is None:
        granted = {"contents": "read"}  # GitHub's default for a new repository.
    for scope, access in needed.items():
        level = as_text(granted).removesuffix("-all") or as_map(granted).get(scope)
        if level not in (access, "write"):
            yield (
                f"{step.workflow.path}: job '{step.job_id}' lacks a permission that '{command}' needs. "
                f"Add '{scope}: {access}' to its permissions."
            )


def _check_explain_step(step: Step, survey: Survey, status: WorkflowStatus) -> None:
    """Check that the step still repeats the test step that its condition names."""
    earlier = {}
    for other in step.workflow.steps():
        if other.job_id == step.job_id and other.index < step.index:
            earlier[other.text("id").lower()] = other

    place = f"{step.workflow.path}: the explain step at line {step.line}"
    ids = explained_ids(step)
    for id in ids:
        if id not in earlier:
            status.problems.append(
                f"{place} never runs, as no earlier step has 'id: {id}'. Restore that id, or delete the step."
            )
    if len(ids) != 1 or ids[0] not in earlier or not earlier[ids[0]].text("run"):
        return

    test_step = earlier[ids[0]]
    expected = explain_step(test_step, ids[0], step.text("uses"), survey.workflows)
    differences = []
    for key in ("run", "working-directory"):
        if as_text(step.inputs.get(key)).strip() != expected["with"].get(key, "").strip():
            differences.append(f"'{key}'")
    if test_step.run_setting("shell") not in ("", step.inputs.get("shell", "bash")):
        differences.append("'shell'")
    if (step.data.get("env") or {}) != expected.get("env", {}):
        differences.append("'env'")
    if differences:
        status.advice.append(
            f"{place} differs from {test_step.label} in {' and '.join(differences)}. "
            f"Make them the same, or delete the step and run 'kcojit init'."
        )


def _name_problems(survey: Survey) -> Iterator[str]:
    followers = [step.workflow for step in survey.steps_with("diagnose")]
    for follower in followers:
        for pattern in map(as_text, follower.followed_patterns):
            if not any(matches(pattern.removeprefix("!"), other.name) for other in survey.workflows):
                yield (
                    f"{follower.path} waits for a workflow named '{pattern}', but there is none. "
                    "Correct or delete that name."
                )
    for workflow in survey.workflows_to_follow():
        if followers and not any(follower.follows(workflow) for follower in followers):
            yield (
                f"{followers[0].path} does not list '{workflow.name}', so that workflow's results are "
                f"not posted. Add '{as_pattern(workflow.name)}' to the list under 'workflow_run'."
            )


def _check_test_steps(survey: Survey, status: WorkflowStatus) -> None:
    """Report the test steps that have no `explain` step."""
    followers = [step.workflow for step in survey.steps_with("diagnose")]
    uploaders = {step.workflow.path for step in survey.steps_with("explain", "trace")}
    if not followers and not uploaders:
        return  # This repository uses only the risk comment.
    for workflow in survey.workflows:
        is_awaited = False
        for started in started_by("pull_request", workflow, survey.workflows):
            is_awaited |= any(follower.follows(started) for follower in followers)
        # If `diagnose` waits for a workflow that uploads nothing, the step was there and is gone.
        messages = status.advice
        if is_awaited and workflow.path not in uploaders:
            messages = status.problems
        for found in survey.find_test_steps(workflow):
            if not found.reason_to_skip and not survey.is_explained(found.step):
                messages.append(f"{workflow.path}: {found.step.label} has no explain step. {_RUN_INIT}")
