"""A diagnosis as JSON. Other programs rely on these keys, so they are only ever added to."""

from typing import Any

from kcojit.diagnosis.result import Diagnosis, Failure, Suspect
from kcojit.report.diagnosis_words import reproduce, tally, why_no_ranking


def as_json(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "summary": tally(diagnosis) + ("" if diagnosis.files else f" {why_no_ranking(diagnosis)}"),
        "files": [{"path": file.path, **_findings(file)} for file in diagnosis.files],
        "functions": [_function(function) for function in diagnosis.functions],
        "rival": _function(diagnosis.alternative) if diagnosis.alternative else None,
        "diagnoses": [
            {"files": list(files), "probability": chance} for files, chance in diagnosis.explanations
        ],
        "next_tests": list(diagnosis.next_tests),
        "commit": diagnosis.commit,
        "diff": diagnosis.diff,
        "passed": diagnosis.passed,
        "failures": [_failure(failure) for failure in diagnosis.failures],
        "unexplained": [_failure(failure) for failure in diagnosis.unexplained],
        "flaky": list(diagnosis.flaky),
        "unfinished": list(diagnosis.unfinished),
        "faults": diagnosis.faults,
        "causes": [
            {**_function(suspect), "explains": [failure.id for failure in failures]}
            for suspect, failures in diagnosis.causes
        ],
        "commits": [suspect_commit._asdict() for suspect_commit in diagnosis.suspect_commits],
        "history": diagnosis.has_history,
        "flat": diagnosis.is_flat,
        "partial": diagnosis.is_partial,
        "truncated": diagnosis.truncated,
        "reproduce": reproduce(diagnosis),
    }


def _function(function: Suspect) -> dict[str, Any]:
    return {"path": function.path, "name": function.name, "line": function.line, **_findings(function)}


def _findings(suspect: Suspect) -> dict[str, Any]:
    return {
        "probability": suspect.probability,
        "failing_tests": suspect.evidence.failing,
        "passing_tests": suspect.evidence.passing,
        "changed": suspect.changed,
        "lines": list(suspect.lines),
    }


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
