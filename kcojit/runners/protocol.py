"""What kcojit needs from a test runner. This imports only the standard library.

The user's command may be a wrapper such as `make test`, and may start several runners. So a runner gets in
through the environment, and every runner that recognises the command takes part in the same run.
"""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, Self

from kcojit.traces.ids import TestId
from kcojit.traces.working_dir import WorkingDir


class SeenTest(NamedTuple):
    """A test as its runner knows it. The name may hold values, so it never goes into a trace."""

    exact_name: str
    has_failed: bool  # Or it did not finish.


@dataclass(frozen=True)
class Invocation:
    """One start of a runner, with all that it takes to start it again. It never goes into a trace."""

    runner: str
    command: Sequence[str]  # Without the wrapper, where the runner can tell.
    folder: Path
    environment: Mapping[str, str] = field(repr=False)
    tests: Mapping[str, SeenTest] = field(repr=False)  # By id, in the order in which they ran.
    search_paths: Sequence[str] = ()  # The project's folders that code was loaded from, from the root.

    def moved(self, root: Path, copy: Path) -> Self:
        """Return this invocation with every path under `root` pointing into `copy`."""
        pattern = re.compile(re.escape(str(root)) + rf"(?=$|[/\\\s'\",{os.pathsep}])")

        def move(text: str) -> str:
            return pattern.sub(lambda _: str(copy), text)

        return replace(
            self,
            command=[move(word) for word in self.command],
            folder=Path(move(str(self.folder))),
            environment={name: move(value) for name, value in self.environment.items()},
        )


@dataclass(frozen=True)
class Selection:
    """Which of the command's tests to run. It never adds a test that the command leaves out.

    only:        these tests and no others, without stopping at a failure
    in_context:  as `only`, in this order and in one process, with every test file loaded as usual
    first_found: just the first of these tests that exists
    first:       these tests and then all others, stopping at the first failure
    """

    mode: Literal["only", "in_context", "first_found", "first"]
    ids: Sequence[str]
    # From the run that gave the ids. Their numbers shift when a change adds or removes a case.
    seen: Mapping[str, SeenTest] = field(default_factory=dict, repr=False)


@dataclass
class Launch:
    """A run that is about to start. Runners edit its command and environment, and add what they find."""

    command: list[str]
    environment: dict[str, str] = field(repr=False)
    working_dir: WorkingDir
    trace_pattern: str  # Each trace file has twelve random hex digits in place of the last star.
    header: Mapping[str, object]  # A trace's first record, to which a runner adds `runner` and `folder`.
    selection: Selection | None = None
    records_lines: bool = True  # If false, record only outcomes and tracebacks, and slow no test down.
    is_rerun: bool = False  # If true, write none of the user's reports, coverage or snapshots.
    wants_invocations: bool = False

    invocations: list[Invocation] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # One line for each thing that was not recorded.
    is_cut_short: bool = False
    # Set by a runner that recorded no lines, because that was slow or unsafe. It must supply invocations.
    # The failing tests and a sample of the passing ones are then run again, with `is_rerun` set.
    needs_second_run: bool = False


class Runner(Protocol):
    names: tuple[str, ...]  # As traces and invocations give them.

    def recognises(self, command: Sequence[str], working_dir: WorkingDir) -> bool:
        """Return whether the command may start this runner, directly or through a wrapper."""

    def record(self, launch: Launch) -> AbstractContextManager[None]:
        """Prepare `launch` on entry. The command runs inside the block. On exit its traces are complete.

        A file that does not load or compile is a failed test, with the file's path as its id. If that id is
        selected and the file loads, it is a passed test. Raises OSError if there is no room to prepare.
        """

    def select(self, invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
        """Return how to run the selected tests on the code in `copy`, a copy of the checkout at `root`.

        The result goes through `record`, with the same selection.
        """

    def reproduce(self, name: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
        """Return a command that runs these tests from `folder`, or None. The ids may be anyone's text."""


def relative_argument(path: str, start: str) -> str:
    """Return the way from `start` to `path`, both from the root, in a form that is never an option."""
    way = posixpath.relpath(f"/{path}", f"/{start}")
    return f"./{way}" if way.startswith(("-", "@", "+")) else way
