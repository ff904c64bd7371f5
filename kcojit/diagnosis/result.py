"""What a diagnosis found, as plain data for the views."""

from dataclasses import dataclass
from typing import NamedTuple

from kcojit.traces.reruns import StaleUse

MIN_CLEAR = 0.2  # A less likely suspect does not stand out.
MAX_TIED = 0.55  # Two suspects that are likelier than this are two faults, not a tie.
MIN_TIE_RATIO = 0.9
MIN_NAMED_COMMIT = 0.5


class TestCounts(NamedTuple):
    """How many tests ran something."""

    failing: int
    passing: int


@dataclass(frozen=True)
class Suspect:
    """A function or, without a name, a file."""

    path: str
    name: str
    line: int  # Where it begins.
    probability: float  # That it holds a fault.
    evidence: TestCounts
    changed: bool
    lines: tuple[int, ...]  # Its likeliest lines, in order.
    line_evidence: TestCounts  # For its likeliest line.
    at_import: bool  # That line ran at import, so its tests are those that may depend on it.


class Explanation(NamedTuple):
    """Files that together account for every failure."""

    files: tuple[str, ...]
    probability: float


@dataclass(frozen=True)
class Failure:
    id: str
    exception: str
    place: tuple[str, int] | None  # The innermost frame.
    folder: str  # Where the runner was started.
    runner: str
    is_measured: bool  # False if an import found no coverage for it.
    ran_change: bool | None  # It ran source that the diff changes. None if that is not known.
    is_changed: bool  # The diff changes the test's own code.


class Cause(NamedTuple):
    """One of the separate faults, and the failures that it explains."""

    suspect: Suspect
    failures: tuple[Failure, ...]


class SuspectCommit(NamedTuple):
    """A commit of the diff, and the probability that a line which it changed last is faulty."""

    id: str
    subject: str
    probability: float


@dataclass(frozen=True)
class Diagnosis:
    """The rankings are complete and best first. `functions` is empty if no failure ran any source."""

    commit: str | None
    passed: int
    diff: str | None  # The name of the diff that was used as a prior.
    unknown_changes: frozenset[str] = frozenset()  # Changed files whose changed lines are not known.
    is_partial: bool = False  # The recording was cut short, or has gaps.
    gaps: tuple[str, ...] = ()  # Codes for what could not be recorded.
    has_history: bool = False  # A model's file priors were used.
    failures: tuple[Failure, ...] = ()  # Those that ran the likeliest line come first.
    unexplained: tuple[Failure, ...] = ()  # Failures that ran no source, and blame nothing.
    flaky: tuple[str, ...] = ()
    unfinished: tuple[str, ...] = ()
    files: tuple[Suspect, ...] = ()  # Traced source, and every other changed file.
    functions: tuple[Suspect, ...] = ()
    alternative: Suspect | None = None  # The likeliest unchanged function, if a changed one leads.
    explanations: tuple[Explanation, ...] = ()
    faults: int = 0  # The likeliest number of separate faults.
    causes: tuple[Cause, ...] = ()  # The likeliest faults, best first.
    suspect_commits: tuple[SuspectCommit, ...] = ()
    next_tests: tuple[str, ...] = ()
    truncated: bool = False
    in_source: float = 1  # The probability that the cause is among `functions`.
    not_this_change: float | None = None  # The probability that the diff is not the cause, if there is one.
    stale_uses: tuple[StaleUse, ...] = ()

    @property
    def failed(self) -> int:
        return len(self.failures) + len(self.unexplained)

    @property
    def is_hang(self) -> bool:
        """Whether the failures are tests that were still running when the run was stopped."""
        failures = (*self.failures, *self.unexplained)
        return bool(failures) and all(failure.id in self.unfinished for failure in failures)

    @property
    def best(self) -> Suspect:
        """The likeliest function, or a likelier changed file that is not traced source."""
        function, file = self.functions[0], self.files[0]
        is_source = any(each.path == file.path for each in self.functions)
        return function if is_source or function.probability >= file.probability else file

    @property
    def suspect_commit(self) -> SuspectCommit | None:
        """The likeliest commit, if it is likely enough to name."""
        if self.suspect_commits and self.suspect_commits[0].probability > MIN_NAMED_COMMIT:
            return self.suspect_commits[0]
        return None

    @property
    def is_flat(self) -> bool:
        """Whether no function stands out from the other functions."""
        if not self.functions or not self.best.name:
            return False
        best = self.functions[0].probability / self.in_source
        second = self.functions[1].probability / self.in_source if len(self.functions) > 1 else 0
        return best < MIN_CLEAR or (best < MAX_TIED and second > MIN_TIE_RATIO * best)
