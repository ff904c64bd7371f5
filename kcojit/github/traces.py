"""Reading and merging the traces that a run's jobs uploaded."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from kcojit.github.api import Artifact, RepoApi
from kcojit.github.artifacts import MAX_ARTIFACTS, ArtifactError, ArtifactReader
from kcojit.traces.reading import MAX_BYTES, MAX_TRACES, SUFFIXES, NotATraceError, TraceError, parse_trace
from kcojit.traces.trace import TestResult, Trace, last_attempts, merge, of_commit


def read_traces(
    api: RepoApi, artifacts: Sequence[Artifact], on_unusable: Callable[[str], None]
) -> Trace | None:
    """Merge the newest trace of each job. `artifacts` come newest first, and an unusable one is skipped."""
    reader = ArtifactReader(api, max_bytes=MAX_BYTES, max_files=MAX_TRACES)
    traces: list[Trace] = []
    if len(artifacts) > MAX_ARTIFACTS:
        on_unusable(f"only the newest {MAX_ARTIFACTS} of the run's trace artifacts are read.")
    for artifact in artifacts[:MAX_ARTIFACTS]:
        try:
            for content in reader.files(artifact, SUFFIXES):
                with suppress(NotATraceError):
                    traces.append(parse_trace(content, f"a file of the artifact {artifact.name}"))
        except (ArtifactError, TraceError) as error:
            on_unusable(str(error))
    if not traces:
        return None
    return merge(_of_one_commit(traces))


def files_of(test: TestResult) -> set[str]:
    """Return the files that a test ran, and the file that defines it."""
    paths = set(test.lines.paths)
    if test.parts.file:
        paths.add(test.parts.file)
    return paths


def _of_one_commit(traces: list[Trace]) -> list[Trace]:
    """Keep the traces of the commit that still fails. One job may test the merge and another the head."""
    last_attempt = last_attempts(traces)

    def priority(trace: Trace) -> tuple[bool, bool, int]:
        still_fails = trace.attempt == last_attempt[trace.job] and bool(trace.failures)
        return bool(trace.commit), still_fails, trace.attempt

    chosen = max(traces, key=priority).commit or ""
    longest = chosen  # Some traces may abbreviate the id.
    for trace in traces:
        if trace.commit and trace.commit.startswith(chosen):
            longest = max(longest, trace.commit, key=len)
    return of_commit(traces, longest)
