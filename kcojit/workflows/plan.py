"""Deciding what `kcojit init` changes. Nothing here writes a file."""

import os
from dataclasses import dataclass, field

from kcojit.git.repository import Repository
from kcojit.workflows import own_workflows
from kcojit.workflows.address import find_address
from kcojit.workflows.document import QuotedText, as_text, dump
from kcojit.workflows.editing import add_followed_pattern, add_step, followed_patterns_line
from kcojit.workflows.explain_step import choose_id, explain_step
from kcojit.workflows.programs import Effect
from kcojit.workflows.project import ProjectFiles
from kcojit.workflows.survey import Survey
from kcojit.workflows.workflow import Step, Workflow, as_pattern, read_workflows

MAX_TIGHT_TIMEOUT_MINUTES = 10

_PURPOSES = {
    "score": "scores each pull request, and comments if it is risky",
    "train": "learns from the history each night",
    "diagnose": "comments on the cause when tests fail",
}


@dataclass
class WorkflowEdit:
    path: str
    before: str | None  # None for a new file.
    after: str
    summaries: list[str]


@dataclass(frozen=True)
class ManualEdit:
    """Lines that the user must add, because kcojit cannot do so safely."""

    path: str
    instruction: str
    lines: list[str]


@dataclass
class Plan:
    action: str
    changes: dict[str, WorkflowEdit] = field(default_factory=dict)
    manual_edits: list[ManualEdit] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    has_test_steps: bool = False
    warnings: list[str] = field(default_factory=list)


def make_plan(repository: Repository, given_action: str | None, *, has_app: bool) -> Plan:
    """Return the changes that set up `repository`. With the App, it needs no workflow for `diagnose`."""
    project = ProjectFiles(repository)
    workflows, unreadable = read_workflows(repository.root)
    before = Survey(project, workflows)
    action = find_address(given_action, before)
    planner = _Planner(project, workflows, action)
    for path, reason in unreadable.items():
        planner.plan.skipped.append(f"{path}: {reason}. Correct it, and run 'kcojit init' again.")

    for workflow in workflows:
        planner.add_explain_steps(workflow.path)
    for command in own_workflows.TEMPLATES:
        if command == "diagnose" and has_app:
            continue
        # A file of ours that cannot be read must not get a duplicate.
        if not planner.survey.steps_with(command) and own_workflows.default_path(command) not in unreadable:
            planner.add_own_workflow(command)
    planner.complete_followed_names()

    # Workflows that were written for an earlier release may be pinned to it.
    is_inherited = any(step.text("uses") == action for step in before.own_steps)
    if is_inherited and planner.survey.steps_with("explain") and not before.steps_with("explain"):
        planner.plan.warnings.append(
            f"the explain step needs kcojit 0.3.0 or later. If {action} is older, update every 'uses' of it."
        )
    return planner.plan


class _Planner:
    """Makes one edit at a time, and reads the edited workflow before the next."""

    def __init__(self, project: ProjectFiles, workflows: list[Workflow], action: str) -> None:
        self._workflows = {workflow.path: workflow for workflow in workflows}
        self.survey = Survey(project, workflows, action)
        self.plan = Plan(action, has_test_steps=bool(self.survey.steps_with("explain", "trace")))
        self._edited_by_hand: list[Workflow] = []

    def add_explain_steps(self, path: str) -> None:
        found_steps = list(self.survey.find_test_steps(self._workflows[path]))
        self.plan.has_test_steps |= bool(found_steps)
        for found in found_steps:
            step = self._find_again(found.step)
            if self.survey.is_explained(step):
                continue
            if found.reason_to_skip:
                self.plan.skipped.append(f"{path}: {step.label}: {found.reason_to_skip}.")
            else:
                self._add_explain_step(step)

    def add_own_workflow(self, command: str) -> None:
        path = own_workflows.default_path(command)
        number = 1
        while os.path.lexists(self.survey.project.root / path):
            number += 1
            path = own_workflows.default_path(command).replace(".yml", f"-{number}.yml")

        risk_names = [step.workflow.name for step in self.survey.steps_with("score") if _is_alone(step)]
        risk_name = risk_names[0] if risk_names else own_workflows.default_name("score")
        followed = [workflow.name for workflow in self._workflows_to_follow()]
        text = own_workflows.render(
            command,
            name=own_workflows.default_name(command),
            action=self.plan.action,
            followed=followed or [risk_name],
            risk_name=risk_name,
        )
        self._record(Workflow.parse(path, text), _PURPOSES[command])

    def complete_followed_names(self) -> None:
        """Have a workflow with `diagnose` run after each workflow that needs it."""
        paths = [step.workflow.path for step in self.survey.steps_with("diagnose")]
        if not paths:
            return
        missing = []
        for workflow in self._workflows_to_follow():
            if any(self._workflows[path].follows(workflow) for path in paths):
                continue
            pattern = QuotedText(as_pattern(workflow.name))
            edited = add_followed_pattern(self._workflows[paths[0]], pattern)
            if edited:
                self._record(edited, f"also runs after '{workflow.name}'")
            else:
                missing.append(pattern)
        if missing:
            line = followed_patterns_line(self._workflows[paths[0]], missing)
            instruction = "replace the list under `workflow_run` with this one"
            self.plan.manual_edits.append(ManualEdit(paths[0], instruction, [line]))

    def _add_explain_step(self, step: Step) -> None:
        id = choose_id(step)
        added = explain_step(step, id, self.plan.action, self.survey.workflows)
        edited = None
        if self._suits_every_job(step, id, added):
            edited = add_step(step, id, added)
        if edited:
            self._record(edited, f"explains a failure of {step.label}{_timeout_hint(step)}")
            return

        instruction = f"add this step after {step.label} (line {step.line})"
        if not step.text("id"):
            instruction = f"give {step.label} (line {step.line}) `id: {id}`, and add this step after it"
        self.plan.manual_edits.append(ManualEdit(step.workflow.path, instruction, dump([added])))
        self._edited_by_hand.append(step.workflow)

    def _suits_every_job(self, step: Step, id: str, added: dict[str, object]) -> bool:
        """Return whether the new step is also right for the jobs that share the list through an alias."""
        for other in step.workflow.steps():
            if other.job["steps"] is step.job["steps"] and other.data is step.data:
                if explain_step(other, id, self.plan.action, self.survey.workflows) != added:
                    return False
                if Effect.PUBLISHES in self.survey.effect_of(other):
                    return False
        return True

    def _find_again(self, original: Step) -> Step:
        """Return a step in its workflow as edited so far. Edits add no step with `run`."""
        places = [(step.job_id, step.index, step.member_index) for step in _script_steps(original.workflow)]
        number = places.index((original.job_id, original.index, original.member_index))
        return _script_steps(self._workflows[original.workflow.path])[number]

    def _workflows_to_follow(self) -> list[Workflow]:
        return self.survey.workflows_to_follow(also=self._edited_by_hand)

    def _record(self, workflow: Workflow, summary: str) -> None:
        original = self._workflows.get(workflow.path)
        before = original.text if original else None
        change = self.plan.changes.setdefault(workflow.path, WorkflowEdit(workflow.path, before, "", []))
        change.after = workflow.text
        change.summaries.append(summary)
        self._workflows[workflow.path] = workflow
        self.survey = Survey(self.survey.project, list(self._workflows.values()), self.plan.action)


def _timeout_hint(step: Step) -> str:
    """Return a hint if the job may time out during the new step. It would then upload no trace."""
    minutes = as_text(step.job.get("timeout-minutes"))
    if not minutes.isdecimal() or float(minutes) > MAX_TIGHT_TIMEOUT_MINUTES:
        return ""
    return (
        f". Check the job's 'timeout-minutes: {minutes}': "
        "a failure now takes a second run of the tests and up to five minutes more"
    )


def _script_steps(workflow: Workflow) -> list[Step]:
    return [step for step in workflow.steps() if step.text("run")]


def _is_alone(step: Step) -> bool:
    """Return whether the step's workflow runs no script, and so no test that `diagnose` must see."""
    return not _script_steps(step.workflow) and len(step.workflow.jobs) == 1
