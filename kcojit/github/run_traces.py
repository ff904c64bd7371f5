"""The traces that a workflow run uploaded."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from kcojit.github import TRACE_ARTIFACT
from kcojit.github.artifacts import ArtifactError, Unpacker, named
from kcojit.github.project import Project
from kcojit.github.records import Artifact
from kcojit.traces.reading import MAX_BYTES, MAX_TRACES, SUFFIXES, NotATraceError, TraceError, parse_trace
from kcojit.traces.trace import Run, Trace, last_attempts, merge, of_commit

MAX_ARTIFACTS = 512  # Twice the largest matrix.


def read_traces(
    project: Project, artifacts: Sequence[Artifact], on_unusable: Callable[[str], None]
) -> Trace | None:
    """Each job's newest trace, merged. One bad artifact does not spoil the others."""
    unpacker = Unpacker(project, max_bytes=MAX_BYTES, max_files=MAX_TRACES)
    traces: list[Trace] = []
    newest_first = named(artifacts, TRACE_ARTIFACT)
    if len(newest_first) > MAX_ARTIFACTS:
        on_unusable(f"only the newest {MAX_ARTIFACTS} of the run's trace artifacts are read.")
    for artifact in newest_first[:MAX_ARTIFACTS]:
        try:
            for content in unpacker.files(artifact, SUFFIXES):
                with suppress(NotATraceError):
                    traces.append(parse_trace(content, f"a file of the artifact {artifact.name}"))
        except (ArtifactError, TraceError) as error:
            on_unusable(str(error))
    return merge(_of_one_commit(traces)) if traces else None


def _of_one_commit(traces: list[Trace]) -> list[Trace]:
    """One job may test the merge commit and another the head. The commit that still fails is taken."""
    last_attempt = last_attempts(traces)

    def weight(trace: Trace) -> tuple[bool, bool, int]:
        return bool(trace.commit), trace.attempt == last_attempt[trace.job] and is_red(trace), trace.attempt

    commit = max(traces, key=weight).commit or ""
    spellings = [trace.commit for trace in traces if trace.commit and trace.commit.startswith(commit)]
    return of_commit(traces, max(spellings, key=len, default=""))


def is_red(trace: Trace) -> bool:
    return bool(failures(trace))


def failures(trace: Trace) -> list[Run]:
    """The tests that failed or never finished."""
    return [test for test in trace.tests if test.outcome in ("failed", "unfinished")]


def files_of(test: Run) -> set[str]:
    """The files that a test ran, and the file that holds it."""
    paths = set(test.lines.paths)
    path, separator, _ = test.id.partition("::")
    if separator:
        paths.add(path)
    return paths
