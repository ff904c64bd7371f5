"""The state of the hook, the model and the workflows as terminal text, Markdown and JSON."""

from collections.abc import Callable

from kcojit.hook.background import interval_days
from kcojit.hook.status import Status
from kcojit.report import markdown, model
from kcojit.terminal import paint, printable
from kcojit.wording import count
from kcojit.workflows.checks import WorkflowStatus


def as_text(status: Status, workflows: WorkflowStatus, *, colour: bool) -> str:
    lines = [f"{name:<11} {fact}" for name, fact in _facts(status, workflows, printable)]
    lines.append("")
    for problem in status.problems:
        lines.append(f"{paint('Problem', 'red', colour=colour)}     {printable(problem)}")
    for advice in status.advice:
        lines.append(f"{paint('Advice', 'yellow', colour=colour)}      {printable(advice)}")
    if not status.problems and not status.advice:
        lines.append("No problems.")
    return "\n".join(lines)


def as_markdown(status: Status, workflows: WorkflowStatus) -> str:
    lines = [f"- **{name}:** {fact}" for name, fact in _facts(status, workflows, markdown.code)]
    # A problem may quote a path, a setting or another program.
    lines += [f"- **Problem:** {markdown.code(line)}" for line in status.problems]
    lines += [f"- **Advice:** {markdown.code(line)}" for line in status.advice]
    return "\n".join(lines)


def as_json(status: Status, workflows: WorkflowStatus) -> dict[str, object]:
    return {
        "hook": _hook_as_json(status),
        "model": model.as_json(status.stored),
        "retraining": status.retraining,
        "block_above": status.block_above,
        "workflows": workflows.commands,
        "problems": status.problems,
        "advice": status.advice,
    }


def _hook_as_json(status: Status) -> dict[str, object]:
    hook: dict[str, object] = {
        "active": bool(status.route),
        "enabled": not status.is_turned_off,
        "through": None,
        "file": None,
    }
    if status.route:
        hook["through"] = status.route.through
        hook["file"] = str(status.route.file)
    return hook


def _facts(status: Status, workflows: WorkflowStatus, quote: Callable[[str], str]) -> list[tuple[str, str]]:
    return [
        ("Hook", _hook(status, quote)),
        ("Model", model.describe(status.stored)),
        ("Retraining", _retraining(status)),
        ("Blocking", _blocking(status)),
        ("Workflows", _workflows(workflows, quote)),
    ]


def _hook(status: Status, quote: Callable[[str], str]) -> str:
    if status.is_turned_off:
        return "Turned off."
    if status.route is None:
        return "Not active."
    return f"Active ({status.route.through}): {quote(str(status.route.file))}"


def _retraining(status: Status) -> str:
    if status.retraining == "running":
        return "Running now, in the background."
    if status.retraining == "off":
        return "Not in the background."
    age = count(interval_days(status.stored), "day")
    return f"In the background, on a push once the model is {age} old."


def _blocking(status: Status) -> str:
    if status.block_above is None:
        return "Never."
    return f"Above a probability of {status.block_above:g}."


def _workflows(workflows: WorkflowStatus, quote: Callable[[str], str]) -> str:
    if not workflows.commands:
        return "None uses kcojit. 'kcojit init' sets them up."
    parts = []
    for command, steps in sorted(workflows.commands.items()):
        parts.append(f"{quote(command)} in {count(steps, 'step')}")
    return f"They run {', '.join(parts)}."
