"""The result of `troubleshoot`: the diagnosis, the tests that the planner ran, and why it stopped."""

from typing import Any

from kcojit.diagnosis.planner import CONFIDENT, Goal, Search, confidence
from kcojit.report import diagnosis_json, diagnosis_markdown, diagnosis_text
from kcojit.report.markdown import code
from kcojit.terminal import paint, printable
from kcojit.wording import count, percent


def as_json(search: Search, goal: Goal) -> dict[str, Any]:
    return diagnosis_json.as_json(search.diagnosis) | {
        "steps": [{"id": step.id, "outcome": step.outcome} for step in search.steps],
        "stopped": search.stop,
        "conclusion": conclusion(search, goal),
    }


def as_text(search: Search, goal: Goal, *, here: str, colour: bool) -> str:
    diagnosis = diagnosis_text.as_text(search.diagnosis, here=here, colour=colour)
    steps = [printable(f"  {step.outcome:<8} {step.id}") for step in search.steps]
    return "\n".join([diagnosis, "", paint(conclusion(search, goal), "bold", colour=colour), *steps])


def as_markdown(search: Search, goal: Goal) -> str:
    steps = [f"1. {code(step.id)} {step.outcome}" for step in search.steps]
    diagnosis = diagnosis_markdown.as_markdown(search.diagnosis)
    return "\n".join([diagnosis, "", f"**{conclusion(search, goal)}**", "", *steps]).rstrip()


def conclusion(search: Search, goal: Goal) -> str:
    best = f"the best diagnosis is at {percent(confidence(search.diagnosis, goal))}"
    functions = search.diagnosis.functions
    condition = ""
    if functions and functions[0].changed:
        condition = ", if the change is at fault. Use --no-diff to check that"
    elif search.diagnosis.in_source < 1:
        condition = ", if the cause is in the traced source"
    reason = {
        "confident": f"the best diagnosis is above {percent(CONFIDENT)}{condition}",
        "no_suspect": "no failure points at the source" if search.diagnosis.failed else "no test failed",
        "no_telling_test": f"{best}, and no other known test can separate the suspects",
        "cannot_run": f"{best}, and the tests that would help are gone or filtered out by the command",
        "limit": f"{best}, and --max-tests allows no more",
    }[search.stop]
    return f"Stopped after {count(len(search.steps), 'planned test')}: {reason}."
