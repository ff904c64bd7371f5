"""A diagnosis with the verdict of its experiments."""

from typing import Any

from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.report import diagnosis_json, diagnosis_markdown, diagnosis_text


def as_json(checked: CheckedDiagnosis) -> dict[str, Any]:
    conclusion = checked.conclusion
    result = diagnosis_json.as_json(checked.diagnosis)
    for failure in (*result["failures"], *result["unexplained"]):
        verdict = conclusion.of(failure["id"])
        failure.update(verdict=verdict.verdict, reason=verdict.reason)
    subjects = {commit.id: commit.subject for commit in checked.diagnosis.suspect_commits}
    commit = conclusion.first_bad_commit
    return result | {
        "verdict": checked.verdict,
        "confirmed": [
            {"path": place.path, "name": place.name, "lines": [place.first, place.last]}
            for place in conclusion.confirmed
        ],
        "first_bad_commit": commit and {"id": commit, "subject": subjects.get(commit, "")},
        "experiments": {
            "runs": conclusion.runs,
            "seconds": conclusion.seconds,
            "notes": [{"kind": note.kind, "paths": list(note.paths)} for note in conclusion.notes],
        },
    }


def as_text(checked: CheckedDiagnosis, *, here: str, colour: bool) -> str:
    return f"Verdict: {checked.verdict}\n\n" + diagnosis_text.as_text(
        checked.diagnosis, here=here, colour=colour
    )


def as_markdown(checked: CheckedDiagnosis) -> str:
    return f"Verdict: {checked.verdict}\n\n" + diagnosis_markdown.as_markdown(checked.diagnosis)
