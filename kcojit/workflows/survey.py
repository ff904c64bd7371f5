"""What a repository's workflows hold today: the steps that run tests, and those that use kcojit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from kcojit.workflows.document import as_text
from kcojit.workflows.expressions import Expressions
from kcojit.workflows.programs import Effect, program_name
from kcojit.workflows.project import ProjectFiles
from kcojit.workflows.scripts import ScriptReader
from kcojit.workflows.workflow import Step, Workflow, excludes_pull_requests, started_by

_DEFAULT_COMMANDS = {
    "pull_request": "score",
    "push": "score",
    "merge_group": "score",
    "workflow_run": "diagnose",
    "schedule": "train",
    "workflow_dispatch": "train",
}
_OTHER_LANGUAGES = ("python", "node", "perl", "ruby", "rscript", "julia")


@dataclass(frozen=True)
class FoundStep:
    """A step that runs tests on pull requests."""

    step: Step
    reason_to_skip: str = ""


@dataclass(frozen=True)
class Survey:
    project: ProjectFiles
    workflows: Sequence[Workflow]
    action: str = ""  # The Action's address, if it is known.

    @cached_property
    def own_steps(self) -> list[Step]:
        """The steps that use kcojit's Action, which may be a copy under any name."""
        steps = []
        addresses = {_repository_of(self.action)}
        for workflow in self.workflows:
            for step in workflow.steps():
                if not step.text("uses"):
                    continue
                steps.append(step)
                address = _repository_of(step.text("uses"))
                is_explain = step.inputs.get("command") == "explain" and "run" in step.inputs
                if "kcojit" in address or step.text("name") == "kcojit" or is_explain:
                    addresses.add(address)
        return [step for step in steps if _repository_of(step.text("uses")) in addresses]

    def steps_with(self, *commands: str) -> list[Step]:
        return [step for step in self.own_steps if command_of(step) in commands]

    def workflows_to_follow(self, also: Sequence[Workflow] = ()) -> list[Workflow]:
        """Return the workflows after which `diagnose` must run, because they upload traces or scores.

        The workflows in `also` count as if they had an `explain` step.
        """
        steps = self.steps_with("explain", "trace") + self.steps_with("score")
        found = {}
        for uploader in (*also, *(step.workflow for step in steps)):
            for workflow in started_by("pull_request", uploader, self.workflows):
                found[workflow.path] = workflow
        return list(found.values())

    def find_test_steps(self, workflow: Workflow) -> Iterator[FoundStep]:
        """Yield the steps of `workflow` that run tests on pull requests."""
        if not started_by("pull_request", workflow, self.workflows):
            return
        is_privileged = bool(started_by("pull_request_target", workflow, self.workflows))
        for step in workflow.steps():
            if excludes_pull_requests(step.job.get("if")) or excludes_pull_requests(step.data.get("if")):
                continue
            effect = self.effect_of(step)
            if Effect.TESTS not in effect:
                continue
            if is_privileged:
                yield FoundStep(step, "it also runs on pull_request_target, with the repository's secrets")
            elif Effect.PUBLISHES in effect:
                yield FoundStep(step, "it also publishes or deploys. Give the tests a step of their own")
            elif step.text("background") == "true" or step.member_index is not None:
                yield FoundStep(
                    step, "it runs beside other steps. Add an explain step by hand, where it has ended"
                )
            else:
                yield FoundStep(step)

    def effect_of(self, step: Step) -> Effect:
        """Return what a step does in any of the jobs of its matrix."""
        shell = program_name(step.run_setting("shell").partition(" ")[0])
        if not step.text("run") or shell in _OTHER_LANGUAGES:
            return Effect.NOTHING
        expressions = Expressions(step, self.workflows)
        scripts = expressions.variants(step.text("run"))
        environment = expressions.environment()
        folder_setting = re.sub(
            r"\$\{\{\s*github\.workspace\s*\}\}", ".", step.run_setting("working-directory")
        )

        effect = Effect.NOTHING
        longest = max(len(values) for values in (scripts, *environment.values()))
        for folder in expressions.variants(folder_setting):
            for number in range(longest):
                variables = {name: values[number % len(values)] for name, values in environment.items()}
                variables["GITHUB_WORKSPACE"] = str(self.project.root)
                reader = ScriptReader(self.project, variables)
                effect |= reader.read(scripts[number % len(scripts)], self.project.root / folder)
        return effect

    def is_explained(self, step: Step) -> bool:
        """Return whether a later step of the same job explains the failures of `step`."""
        for later in self.steps_with("explain"):
            if (later.workflow.path, later.job_id) != (step.workflow.path, step.job_id):
                continue
            ids = explained_ids(later)
            has_same_command = as_text(later.inputs.get("run")).strip() == step.text("run").strip()
            if later.index > step.index and (
                step.text("id").lower() in ids or (has_same_command and not ids)
            ):
                return True
        return False


def command_of(step: Step) -> str:
    """Return the command that a step with kcojit's Action runs."""
    command = as_text(step.inputs.get("command")).lower()
    if command:
        return command
    if step.inputs.get("run"):
        return "trace"
    for event, default in _DEFAULT_COMMANDS.items():
        if event in step.workflow.events:
            return default
    return "score"  # A reusable workflow has the event of its caller.


def explained_ids(step: Step) -> list[str]:
    """Return the ids of the steps whose outcome the condition of `step` reads, in lower case."""
    return re.findall(r"steps\.([\w-]+)\.(?:outcome|conclusion)", step.text("if").lower())


def _repository_of(address: str) -> str:
    return address.partition("@")[0].lower()
