"""Finding a pull request's untested lines from the coverage that a finished run uploaded.

The artifacts are untrusted. The diff and the source come through the API.
"""

import base64
import io
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import msgspec

from kcojit.git.diffs import read_edits
from kcojit.github import COVERAGE_ARTIFACT, COVERAGE_FORMAT, COVERAGE_SUFFIX
from kcojit.github.api import Artifact, ChangedFile, PullRequest, RepoApi
from kcojit.github.artifacts import MAX_ARTIFACTS, ArtifactError, ArtifactReader
from kcojit.github.client import TooLargeError
from kcojit.github.run_artifacts import RunArtifacts
from kcojit.github.traces import read_traces
from kcojit.history.paths import FileKind, classify
from kcojit.review.coverage import Coverage
from kcojit.review.coverage_formats import MAX_BYTES, parse_report
from kcojit.review.untested import ChangedSource, Untested, find_untested
from kcojit.risk.branch import CommitId
from kcojit.risk.non_product_code import has_sample_path
from kcojit.traces.reading import MAX_TRACES

MAX_FILES = 100  # Each takes up to two requests.
MAX_FILE_BYTES = 2 * 2**20


class _Bundle(msgspec.Struct):
    """The reports of one job."""

    commit: CommitId  # The one that was tested.
    root: str
    paths: list[str]
    reports: dict[str, str]  # In Base64, by their paths from the root.


def read_untested(
    api: RepoApi,
    pull: PullRequest,
    artifacts: RunArtifacts,
    read_risks: Callable[[], Mapping[str, float] | None],
    warn: Callable[[str], None],
) -> Untested | None:
    """Merge the coverage of a passing run's jobs, or else their traces. Return None if it has neither.

    An unusable report raises an error, since the others alone would make tested lines look untested.
    """

    @cache
    def read_file(path: str, commit: str) -> bytes | None:
        try:
            return api.file(path, commit, MAX_FILE_BYTES)
        except TooLargeError:
            return None

    bundles = _read_bundles(api, artifacts.coverage)
    if bundles:
        files = _changed_source_files(api, pull)
        coverage = _merge(bundles, read_file)
    else:
        problems: list[str] = []
        trace = read_traces(api, artifacts.traces, problems.append)
        if trace is None or problems or not trace.commit or not trace.tests:
            return None
        files = _changed_source_files(api, pull)
        commit = trace.commit
        coverage = Coverage((), lambda path: read_file(path, commit))
        coverage.add_trace(trace, [file.path for file in files[:MAX_FILES]], commit)

    measured = [file for file in files if file.path in coverage.files]
    sources = []
    for file in measured[:MAX_FILES]:
        text = read_file(file.path, pull.head_sha)
        if text is not None:
            sources.append(ChangedSource(file.path, text, read_edits(io.BytesIO(file.patch or b""))))
    return find_untested(sources, coverage, read_risks() or {}, warn)


def _merge(bundles: Sequence[_Bundle], read_file: Callable[[str, str], bytes | None]) -> Coverage:
    first = bundles[0]
    coverage = Coverage(first.paths, lambda path: read_file(path, first.commit))
    for bundle in bundles:
        if bundle.commit != first.commit:
            raise ArtifactError("the jobs tested different commits, so their coverage cannot be merged.")
        for name, content in bundle.reports.items():
            coverage.add_report(parse_report(_decode(content), name), name, bundle.root)
    return coverage


def _changed_source_files(api: RepoApi, pull: PullRequest) -> list[ChangedFile]:
    files = []
    for file in api.pull_files(pull.number):
        is_source = classify(file.path) is FileKind.SOURCE and not has_sample_path(file.path)
        if is_source and file.patch and file.status != "removed":
            files.append(file)
    return files


def _read_bundles(api: RepoApi, artifacts: Sequence[Artifact]) -> list[_Bundle]:
    reader = ArtifactReader(api, max_bytes=2 * MAX_BYTES, max_files=MAX_TRACES)
    bundles = []
    for artifact in artifacts[:MAX_ARTIFACTS]:
        for content in reader.files(artifact, (COVERAGE_SUFFIX,)):
            try:
                data = json.loads(content)
                if data["format"] > COVERAGE_FORMAT:
                    raise ArtifactError("a newer kcojit packed the coverage. Upgrade kcojit to read it.")
                bundles.append(msgspec.convert(data, _Bundle))
            except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError) as error:
                if artifact.name.startswith(COVERAGE_ARTIFACT):
                    raise ArtifactError(
                        f"the artifact {artifact.name} is not one that kcojit wrote."
                    ) from error
    return bundles


def _decode(content: str) -> bytes:
    try:
        return base64.b64decode(content)
    except ValueError as error:
        raise ArtifactError("a coverage artifact is damaged. Re-run its job.") from error
