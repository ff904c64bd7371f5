"""Describing a change that has no score, because it changes no source code of the product."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from msgspec import Meta

from kcojit.git.blobs import Files
from kcojit.git.changes import FileChange
from kcojit.history.file_kinds import Kinds
from kcojit.history.paths import FileKind
from kcojit.risk.branch import RepositoryPath
from kcojit.risk.model import Count
from kcojit.risk.non_product_code import is_sample_or_benchmark

MAX_PATHS = 3

Area = Literal[
    "dependencies",
    "CI",
    "configuration",
    "tests",
    "samples or benchmarks",
    "generated or vendored code",
    "documentation",
    "other files",
]

_DEPENDENCIES = re.compile(
    r"""
      (^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.(mod|sum)|Cargo\.toml|composer\.json
           |pom\.xml|Pipfile|environment\.ya?ml|libs\.versions\.toml|Package\.resolved|packages\.lock\.json
           |[\w.-]*(requirements|constraints)[\w./-]*\.(txt|in))$
    | \.lock(file|b)?$
    """,
    re.VERBOSE,
)
_CI = re.compile(r"^\.(github/(workflows|actions)/|circleci/|buildkite/|gitlab-ci|travis)|^azure-pipelines")
_CONFIGURATION = re.compile(
    r"(^|/)\.[^/]+$|\.(json[c5]?|ya?ml|toml|ini|cfg|conf|properties|xml|plist|\w+proj)$"
)
_DOCUMENTATION = re.compile(r"(?i:^(docs?|documentation|man)/|\.(mdx?|markdown|rst|txt|adoc)$)|^[A-Z_]+$")


@dataclass(frozen=True)
class Touched:
    area: Area
    paths: Annotated[list[RepositoryPath], Meta(max_length=MAX_PATHS)]
    count: Count


def touched_areas(changes: Sequence[FileChange], other_paths: Sequence[str], files: Files) -> list[Touched]:
    """Group the changed files by what they are for. `other_paths` are submodules and symbolic links."""
    kinds = Kinds(files)
    paths: dict[Area, list[str]] = {area: [] for area in get_args(Area)}
    for change in changes:
        paths[_area(change.path, kinds.of(change), files)].append(change.path)
    paths["other files"] += other_paths
    return [Touched(area, found[:MAX_PATHS], len(found)) for area, found in paths.items() if found]


def _area(path: str, kind: FileKind, files: Files) -> Area:
    if is_sample_or_benchmark(path, files):
        return "samples or benchmarks"
    if kind is FileKind.TEST:
        return "tests"
    if _DEPENDENCIES.search(path):
        return "dependencies"
    if kind is FileKind.IGNORED:
        return "generated or vendored code"
    if _CI.search(path):
        return "CI"
    if _CONFIGURATION.search(path):
        return "configuration"
    if _DOCUMENTATION.search(path):
        return "documentation"
    return "other files"
