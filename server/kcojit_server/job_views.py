"""The failed jobs, as an operator sees them."""

from collections.abc import Sequence

from kcojit.report.markdown import code, table
from kcojit.terminal import printable
from kcojit.wording import count
from kcojit_server.store import FailedJob

_COLUMNS = ("job", "time", "repository", "run", "delivery", "reason")


def as_text(failures: Sequence[FailedJob], unfinished: int) -> str:
    lines = [printable(f"{each.time:%Y-%m-%dT%H:%M:%SZ} {each.job}: {each.reason}") for each in failures]
    return "\n".join([*lines, _summary(failures, unfinished)])


def as_markdown(failures: Sequence[FailedJob], unfinished: int) -> str:
    rows = [[code(str(cell)) for cell in _cells(failure)] for failure in failures]
    return "\n\n".join([_summary(failures, unfinished), *([table(_COLUMNS, rows)] if rows else [])])


def as_json(failures: Sequence[FailedJob], unfinished: int) -> dict[str, object]:
    failed = [dict(zip(_COLUMNS, _cells(failure), strict=True)) for failure in failures]
    return {"failed": failed, "unfinished": unfinished}


def _cells(failure: FailedJob) -> tuple[object, ...]:
    job = failure.job
    return job.id, failure.time.isoformat(), job.repository, job.run.id, job.delivery, failure.reason


def _summary(failures: Sequence[FailedJob], unfinished: int) -> str:
    return f"{count(len(failures), 'job')} failed, {unfinished:,} waiting or running."
