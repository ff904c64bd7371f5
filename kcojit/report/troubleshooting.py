"""The result of `troubleshoot`: the diagnosis, the tests that the planner ran, and why it stopped."""

from typing import Any

from kcojit.diagnosis.planner import CONFIDENT, Goal, Search, confidence
from kcojit.diagnosis.result import Diagnosis
from kcojit.report import diagnosis_json, diagnosis_markdown, diagnosis_text
from kcojit.report.markdown import code
from kcojit.terminal import paint, printable
from kcojit.wording import count, percent

_LIMITS = {
    "no_telling_test": "no other known test can separate the suspects",
    "cannot_run": "the tests that would help are gone or filtered out by the command",
    "limit": "--max-tests allows no more",
}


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
    return f"Stopped after {count(len(search.steps), 'planned test')}: {_reason_to_stop(search, goal)}."


def _reason_to_stop(search: Search, goal: Goal) -> str:
    diagnosis = search.diagnosis
    if search.stop == "confident":
        return f"the best diagnosis is above {percent(CONFIDENT)}{_condition(diagnosis)}"
    if search.stop == "no_suspect":
        return "no failure points at the source" if diagnosis.failed else "no test failed"
    return f"the best diagnosis is at {percent(confidence(diagnosis, goal))}, and {_LIMITS[search.stop]}"


def _condition(diagnosis: Diagnosis) -> str:
    if diagnosis.functions and diagnosis.functions[0].changed:
        return ", if the change is at fault. Use --no-diff to check that"
    if diagnosis.in_source < 1:
        return ", if the cause is in the traced source"
    return ""
