"""The state of the hook and the model as terminal text, Markdown and JSON."""

from collections.abc import Callable

from kcojit.hook.scoring import interval_days
from kcojit.hook.status import Status
from kcojit.report import markdown, model
from kcojit.terminal import paint, printable
from kcojit.wording import count


def as_text(health: Status, *, colour: bool) -> str:
    lines = [f"{name:<11} {fact}" for name, fact in _facts(health, printable)]
    problems = [
        *(f"{paint('Problem', 'red', colour=colour)}     {printable(line)}" for line in health.faults),
        *(f"{paint('Advice', 'yellow', colour=colour)}      {printable(line)}" for line in health.advice),
    ]
    return "\n".join([*lines, "", *(problems or ["No problems."])])


def as_markdown(health: Status) -> str:
    lines = [f"- **{name}:** {fact}" for name, fact in _facts(health, markdown.code)]
    # A problem may quote a path, a setting or another program.
    lines += [f"- **Problem:** {markdown.code(line)}" for line in health.faults]
    lines += [f"- **Advice:** {markdown.code(line)}" for line in health.advice]
    return "\n".join(lines)


def as_json(health: Status) -> dict[str, object]:
    route = health.route
    return {
        "hook": {
            "active": bool(route),
            "enabled": not health.is_turned_off,
            "through": route and route.through,
            "file": route and str(route.file),
        },
        "model": model.as_json(health.stored),
        "retraining": health.retraining,
        "block_above": health.block_above,
        "problems": health.faults,
        "advice": health.advice,
    }


def _facts(health: Status, quote: Callable[[str], str]) -> list[tuple[str, str]]:
    limit = health.block_above
    return [
        ("Hook", _hook(health, quote)),
        ("Model", model.describe(health.stored)),
        ("Retraining", _retraining(health)),
        ("Blocking", "Never." if limit is None else f"Above a probability of {limit:g}."),
    ]


def _hook(health: Status, quote: Callable[[str], str]) -> str:
    if health.is_turned_off:
        return "Turned off."
    if health.route is None:
        return "Not active."
    return f"Active ({health.route.through}): {quote(str(health.route.file))}"


def _retraining(health: Status) -> str:
    if health.retraining == "running":
        return "Running now, in the background."
    if health.retraining == "off":
        return "Not in the background."
    age = count(interval_days(health.stored), "day")
    return f"In the background, on a push once the model is {age} old."
