"""A diagnosis as JSON. Other programs rely on these keys, so they are only ever added to."""

from typing import Any

from kcojit.diagnosis.result import Cause, Diagnosis, Explanation, Failure, Suspect
from kcojit.report.diagnosis_words import reproduce, summary, why_no_ranking


def as_json(diagnosis: Diagnosis) -> dict[str, Any]:
    sentences = [summary(diagnosis)]
    if not diagnosis.functions:
        sentences.append(why_no_ranking(diagnosis))
    return {
        "summary": " ".join(sentences),
        "files": [{"path": file.path, **_evidence(file)} for file in diagnosis.files],
        "functions": [_function(function) for function in diagnosis.functions],
        "rival": _function(diagnosis.alternative) if diagnosis.alternative else None,
        "not_this_change": diagnosis.not_this_change,
        "stale_uses": [use._asdict() for use in diagnosis.stale_uses],
        "diagnoses": [_explanation(explanation) for explanation in diagnosis.explanations],
        "next_tests": list(diagnosis.next_tests),
        "commit": diagnosis.commit,
        "diff": diagnosis.diff,
        "passed": diagnosis.passed,
        "failures": [_failure(failure) for failure in diagnosis.failures],
        "unexplained": [_failure(failure) for failure in diagnosis.unexplained],
        "flaky": list(diagnosis.flaky),
        "unfinished": list(diagnosis.unfinished),
        "faults": diagnosis.faults,
        "causes": [_cause(cause) for cause in diagnosis.causes],
        "commits": [commit._asdict() for commit in diagnosis.suspect_commits],
        "history": diagnosis.has_history,
        "flat": diagnosis.is_flat,
        "partial": diagnosis.is_partial,
        "truncated": diagnosis.truncated,
        "reproduce": reproduce(diagnosis),
    }


def _function(function: Suspect) -> dict[str, Any]:
    return {"path": function.path, "name": function.name, "line": function.line, **_evidence(function)}


def _evidence(suspect: Suspect) -> dict[str, Any]:
    return {
        "probability": suspect.probability,
        "failing_tests": suspect.evidence.failing,
        "passing_tests": suspect.evidence.passing,
        "changed": suspect.changed,
        "lines": list(suspect.lines),
    }


def _explanation(explanation: Explanation) -> dict[str, Any]:
    return {"files": list(explanation.files), "probability": explanation.probability}


def _cause(cause: Cause) -> dict[str, Any]:
    return {**_function(cause.suspect), "explains": [failure.id for failure in cause.failures]}


def _failure(failure: Failure) -> dict[str, Any]:
    path, line = failure.place or (None, None)
    return {
        "id": failure.id,
        "exception": failure.exception or None,
        "path": path,
        "line": line,
        "ran_change": failure.ran_change,
        "test_changed": failure.is_changed,
    }
