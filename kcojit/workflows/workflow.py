"""A repository's workflow files: their events, jobs and steps, and which of them a pull request runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from kcojit.workflows.document import (
    DocumentError,
    Position,
    YamlList,
    YamlMap,
    as_list,
    as_map,
    as_text,
    parse,
)

FOLDER = ".github/workflows"

_PATTERN_CHARACTER = re.compile(r"[\\*?+\[\]]|^!")
_PATTERN_PART = re.compile(r"\\.|\*+|[?+]|\[[\w-]+\]|.", re.DOTALL)


@dataclass(frozen=True)
class Workflow:
    path: str  # From the repository's root.
    text: str
    data: YamlMap

    @classmethod
    def parse(cls, path: str, text: str) -> Self:
        # A block scalar at the end of the file must read the same once lines are added after it.
        data = parse(text.removesuffix("\n") + "\n")
        if not isinstance(data, YamlMap):
            data = YamlMap()  # A file that is commented out.
        return cls(path, text, data)

    @property
    def name(self) -> str:
        """The name by which `workflow_run` knows this workflow."""
        return as_text(self.data.get("name")) or self.path

    @property
    def events(self) -> dict[str, Any]:
        """The settings of each event that starts this workflow."""
        events = self.data.get("on")
        if isinstance(events, dict):
            return events
        return {as_text(event): {} for event in as_list(events)}

    @property
    def jobs(self) -> dict[str, dict[str, Any]]:
        return {id: as_map(job) for id, job in as_map(self.data.get("jobs")).items()}

    @property
    def followed_patterns(self) -> list[Any]:
        """The patterns for the names of the workflows after which this one runs."""
        return as_list(as_map(self.events.get("workflow_run")).get("workflows"))

    def follows(self, other: "Workflow") -> bool:
        """Return whether this workflow runs when `other` has finished."""
        is_followed = False
        for pattern in map(as_text, self.followed_patterns):
            if matches(pattern.removeprefix("!"), other.name):
                is_followed = not pattern.startswith("!")
        return is_followed

    def steps(self) -> Iterator["Step"]:
        for job_id, job in self.jobs.items():
            for index, data in enumerate(as_list(job.get("steps"))):
                if isinstance(data, YamlMap):
                    yield Step(self, job_id, index, data)
                for member_index, member in enumerate(as_list(as_map(data).get("parallel"))):
                    if isinstance(member, YamlMap):
                        yield Step(self, job_id, index, member, member_index)


@dataclass(frozen=True)
class Step:
    workflow: Workflow
    job_id: str
    index: int  # In the job's steps. The members of a `parallel` group have the group's index.
    data: YamlMap
    member_index: int | None = None  # In a `parallel` group.

    @property
    def job(self) -> dict[str, Any]:
        return as_map(self.workflow.data["jobs"][self.job_id])

    @property
    def inputs(self) -> dict[str, Any]:
        return as_map(self.data.get("with"))

    @property
    def position(self) -> Position:
        steps: YamlList = self.job["steps"]
        if self.member_index is None:
            return steps.positions[self.index]
        members: YamlList = steps[self.index]["parallel"]
        return members.positions[self.member_index]

    @property
    def line(self) -> int:
        """The number of the step's first line, counted from 1."""
        return self.position.line + 1

    @property
    def label(self) -> str:
        """How a message names this step."""
        first_line = self.text("run").strip().partition("\n")[0]
        return f"'{self.text('name') or first_line or self.text('uses')}' in job '{self.job_id}'"

    def text(self, key: str) -> str:
        return as_text(self.data.get(key))

    def run_setting(self, key: str) -> str:
        """Return the step's `shell` or `working-directory`, or the default of its job or workflow."""
        value = self.text(key)
        for owner in (self.job, self.workflow.data):
            defaults = as_map(as_map(owner.get("defaults")).get("run"))
            value = value or as_text(defaults.get(key))
        return value


def read_workflows(root: Path) -> tuple[list[Workflow], dict[str, str]]:
    """Return the workflows in the work tree, and the reason for each file that cannot be read."""
    workflows = []
    unreadable = {}
    for file in sorted((root / FOLDER).glob("*.y*ml")):
        path = f"{FOLDER}/{file.name}"
        if file.suffix not in (".yml", ".yaml"):
            continue
        if file.is_symlink() or not file.is_file():
            unreadable[path] = "it is not a regular file"
            continue
        try:
            workflows.append(Workflow.parse(path, file.read_bytes().decode()))
        except UnicodeDecodeError:
            unreadable[path] = "it is not UTF-8 text"
        except OSError as error:
            unreadable[path] = str(error.strerror).lower()
        except DocumentError as error:
            unreadable[path] = str(error)
    return workflows, unreadable


def calls_to(called: Workflow, workflows: Sequence[Workflow]) -> Iterator[tuple[Workflow, dict[str, Any]]]:
    """Yield each job that calls a reusable workflow, with the workflow that holds the job."""
    for workflow in workflows:
        for job in workflow.jobs.values():
            if job.get("uses") in (f"./{called.path}", f"$/{called.path}"):
                yield workflow, job


def started_by(event: str, workflow: Workflow, workflows: Sequence[Workflow]) -> list[Workflow]:
    """Return the workflows that `event` starts and that are `workflow` or call it, also through others."""
    chain = {workflow.path: workflow}
    pending = [workflow]
    while pending:
        for caller, job in calls_to(pending.pop(), workflows):
            is_skipped = event == "pull_request" and excludes_pull_requests(job.get("if"))
            if caller.path not in chain and not is_skipped:
                chain[caller.path] = caller
                pending.append(caller)

    started = []
    for candidate in chain.values():
        types = as_list(as_map(candidate.events.get(event)).get("types"))
        is_after_merge = event == "pull_request" and types == ["closed"]
        if event in candidate.events and not is_after_merge:
            started.append(candidate)
    return started


def excludes_pull_requests(condition: object) -> bool:
    """Return whether an `if` is plainly false for every pull request."""
    text = as_text(condition).strip().removeprefix("${{").removesuffix("}}")
    text = "".join(text.split())
    if "||" in text or "!(" in text:
        return False
    patterns = (
        r"github\.event_name=='(?!pull_request').*'",
        r"github\.event_name!='pull_request'",
        r"github\.ref=='refs/(heads|tags)/.*'",
        r"startsWith\(github\.ref,'refs/(heads|tags).*'\)",
        r"false",
    )
    return any(re.fullmatch("|".join(patterns), part) for part in text.split("&&"))


def as_pattern(name: str) -> str:
    """Return the pattern that matches only `name`. GitHub reads the names under `workflow_run` as globs."""
    return _PATTERN_CHARACTER.sub(r"\\\g<0>", name)


def matches(pattern: str, name: str) -> bool:
    """Return whether a pattern under `workflow_run` matches a workflow's name."""
    expression = ""
    for part in _PATTERN_PART.findall(pattern):
        if part.startswith("*"):
            expression += ".*"
        elif part in ("?", "+") or (part.startswith("[") and part.endswith("]")):
            expression += part
        else:
            expression += re.escape(part[-1])
    try:
        return re.fullmatch(expression, name, re.IGNORECASE) is not None
    except re.error:
        return False
