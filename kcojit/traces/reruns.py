"""The record of `kcojit explain`: which tests were run again, on which code, and how they ended.

Reruns never count as tests of the trace, since they ran on other code. The record holds observations and no
verdicts, so every reader derives the verdicts itself. Like the rest of a trace, it holds no source.
"""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

MAX_TESTS = 1_000
MAX_HUNKS = 5_000
MAX_RERUNS = 500
MAX_COMMITS = 50
MAX_NOTED_PATHS = 10
MAX_STALE_USES = 100

Name = Annotated[str, Meta(max_length=4096)]
Index = Annotated[int, Meta(ge=0)]
LineNumber = Annotated[int, Meta(ge=1, le=10_000_000)]
CommitId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]

NoteKind = Literal[
    "no_repository",  # There is no git repository, or no base to compare with.
    "no_change",  # Nothing differs from the base.
    "dependencies",  # The change touches dependency files, and the installed packages stay as they are.
    "build_inputs",  # The change touches files that a build step uses, and that step was not repeated.
    "not_the_copy",  # The reruns did not run these files from the scratch copy.
    "cannot_rerun",  # The scratch copy could not be made, or the tests did not start in it.
    "budget",  # The time ran out.
    "interrupted",
]
StaleReason = Literal["removed", "signature"]


class Hunk(Struct, frozen=True, omit_defaults=True):
    """A part of the change that can be undone. Its lines are numbered as in the tested source."""

    path: Name
    function: Name  # Or "<module>".
    first: LineNumber
    last: LineNumber
    is_own_code: bool = False  # It is part of a failing test.


class Mutation(Struct, frozen=True):
    """One operator or constant replaced by another. Both come from a fixed list, and not from the source."""

    path: Name
    function: Name
    line: LineNumber
    column: Index
    rule: Annotated[str, Meta(pattern=r"\A[a-z_]{1,40}\Z")]


class State(Struct, frozen=True, omit_defaults=True):
    """The code that a rerun ran on. With no field set, it is the code that the first run tested."""

    undone: frozenset[Index] = frozenset()  # Indices of hunks.
    commit: CommitId | None = None
    mutation: Mutation | None = None
    in_context: bool = False  # The tests that had run before the failing ones ran too.


class Rerun(Struct, frozen=True, omit_defaults=True):
    """Tests are given by their indices. One that did not run, or was skipped, is in no list."""

    state: State
    passed: tuple[Index, ...] = ()
    failed: tuple[Index, ...] = ()  # With the same type of error as in the first run.
    failed_differently: tuple[Index, ...] = ()
    is_recorded: bool = False


class BranchCommit(Struct, frozen=True):
    id: CommitId
    parent: CommitId


class Note(Struct, frozen=True, omit_defaults=True):
    kind: NoteKind
    paths: Annotated[tuple[Name, ...], Meta(max_length=MAX_NOTED_PATHS)] = ()


class StaleUse(NamedTuple):
    """An unchanged line that uses a name which the diff removed, or whose signature it changed."""

    path: Name
    function: Name
    line: LineNumber
    name: Name
    reason: StaleReason


class Experiments(Struct, kw_only=True):
    base: CommitId | None = None
    base_name: Name = ""
    tests: Annotated[list[str], Meta(max_length=MAX_TESTS)] = []
    hunks: Annotated[list[Hunk], Meta(max_length=MAX_HUNKS)] = []
    commits: Annotated[list[BranchCommit], Meta(max_length=MAX_COMMITS)] = []  # Oldest first.
    has_uncommitted_changes: bool = False
    reruns: Annotated[list[Rerun], Meta(max_length=MAX_RERUNS)] = []
    notes: Annotated[list[Note], Meta(max_length=20)] = []
    # Finding these takes the source, which whoever posts the comment does not have.
    stale_uses: Annotated[list[StaleUse], Meta(max_length=MAX_STALE_USES)] = []
    seconds: Annotated[float, Meta(ge=0, le=1e9)] = 0

    def __post_init__(self) -> None:
        for rerun in self.reruns:
            tests = (*rerun.passed, *rerun.failed, *rerun.failed_differently)
            if max(tests, default=-1) >= len(self.tests):
                raise ValueError("a rerun names a test that is not in the list")
            if max(rerun.state.undone, default=-1) >= len(self.hunks):
                raise ValueError("a rerun names a hunk that is not in the list")
