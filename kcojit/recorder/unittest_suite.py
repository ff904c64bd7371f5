"""Recording the tests of one unittest suite as it runs."""

from __future__ import annotations

from _thread import get_ident
from contextlib import ExitStack
from time import perf_counter
from typing import Any

from .path_filter import Hits, add_hits
from .session import Session, safely
from .unittest_names import TestName, UnittestNames, is_placeholder, members_of, tests_in

__unittest = True  # unittest leaves such modules out of its tracebacks.

_RESULT_METHODS = (
    "addError",
    "addExpectedFailure",
    "addFailure",
    "addSkip",
    "addSubTest",
    "addUnexpectedSuccess",
)


class Stage:
    """What happened in one stage of a test: the set-up of its module or class, or the test itself."""

    def __init__(self, phase: str) -> None:
        self.phase = phase
        self.hits: Hits = {}
        self.errors: list[BaseException] = []
        self.has_failed = False
        self.is_skipped = False


class SuiteRun:
    """Records the tests of one suite and of the suites inside it.

    A test lasts from its set-up until the next test's, so it includes any tear-down of its class and module.
    The set-up of a class or module counts for each of its tests.
    """

    def __init__(self, session: Session, names: UnittestNames, result: Any) -> None:
        self.session = session
        self._names = names
        self._result = result
        self._thread = get_ident()
        self._patches = ExitStack()
        self._chosen: dict[int, TestName] = {}  # By the identity of the test.
        self._test: Any = None
        self._next: Any = None
        self._started = 0.0
        self._module: str | None = None
        self._class: type | None = None
        self._module_stage = Stage("setup")
        self._class_stage = Stage("setup")
        self._stage = Stage("call")

    def owns(self, result: Any) -> bool:
        """Return false for a suite that one of the tests runs."""
        return result is self._result and get_ident() == self._thread

    @safely
    def begin(self, suite: Any) -> None:
        self.session.is_idle = False
        self.session.hide()
        self._names.begin_run()
        self._select(suite)
        for name in _RESULT_METHODS:
            if hasattr(type(self._result), name):
                self._listen(type(self._result), name)

    def end(self, escaped: BaseException | None) -> None:
        self._patches.close()
        self._end(escaped)
        self.session.unhide()
        self.session.is_idle = True
        if self.session.error:
            self.session.close()  # A worker process would never say so at its exit.

    @safely
    def before_module_set_up(self, test: Any) -> None:
        self._next = test
        if self._module in (None, type(test).__module__):  # Otherwise the last module's tear-down is first.
            self.next_test()

    @safely
    def after_module_set_up(self, test: Any) -> None:
        if self._next is not None:
            self.next_test()
        if type(test).__module__ != self._module:
            self._module = type(test).__module__
            self._module_stage = self._end_stage("setup")

    @safely
    def after_class_set_up(self, test: Any) -> None:
        if type(test) is not self._class:
            self._class = type(test)
            self._class_stage = self._end_stage("setup")

    @safely
    def next_test(self) -> None:
        if self._next is None:
            return
        self._end_test("passed")
        self._test = self._next
        self._next = None
        self._stage = Stage("call")
        self._started = perf_counter()
        if not is_placeholder(self._test):
            name = self._chosen.pop(id(self._test), None) or self._names.of_test(self._test)
            self.session.begin_test(*name)

    def _select(self, suite: Any) -> None:
        wanted = self.session.selection
        if wanted is None:
            return
        self._result.failfast = wanted.mode == "first"
        tests = [test for test in tests_in(suite) if not is_placeholder(test)]
        names = list(map(self._names.of_test, tests))
        chosen = wanted.choose(names)
        for index, test_id in chosen.items():
            self._chosen[id(tests[index])] = TestName(test_id, names[index].exact_name)

        # Django depends on its own order, and a suite may have a class that sets something up.
        if wanted.mode == "only" or list(chosen) == sorted(chosen):
            self._remove_others(suite, keeps_placeholders=wanted.mode == "first")
        else:
            placeholders = list(filter(is_placeholder, tests_in(suite))) if wanted.mode == "first" else []
            suite._tests = placeholders + [tests[index] for index in chosen]

    def _remove_others(self, suite: Any, *, keeps_placeholders: bool) -> None:
        kept = []
        for member in members_of(suite) or ():
            if members_of(member) is not None:
                self._remove_others(member, keeps_placeholders=keeps_placeholders)
                kept.append(member)
            elif id(member) in self._chosen or (keeps_placeholders and is_placeholder(member)):
                kept.append(member)
        suite._tests = kept

    def _listen(self, kind: type, name: str) -> None:
        """Patch the result's class and not the result itself, which Django may pickle."""
        original = getattr(kind, name)

        def add(result: Any, *arguments: Any, **options: Any) -> Any:
            if result is not self._result or self.session.running is None:
                return original(result, *arguments, **options)
            self._begin_report(name, [*arguments, *options.values()])
            try:
                return original(result, *arguments, **options)
            finally:
                self._end_report()

        if name in vars(kind):
            self._patches.callback(setattr, kind, name, original)
        else:
            self._patches.callback(delattr, kind, name)
        setattr(kind, name, add)

    @safely
    def _begin_report(self, method: str, arguments: list[Any]) -> None:
        self.session.assertions.begin_message()
        reporter = type(arguments[0]).__name__
        if method in ("addSkip", "addExpectedFailure"):
            if reporter != "_SubTest":
                self._stage.is_skipped = True
        elif method == "addUnexpectedSuccess":
            self._stage.has_failed = True
        elif method != "addSubTest" or arguments[2] is not None:
            if reporter == "_ErrorHolder" and not self._stage.has_failed:
                self._stage.phase = "teardown"
            self._stage.has_failed = True
            _, error, _ = arguments[2 if method == "addSubTest" else 1]
            if isinstance(error, BaseException):
                self._stage.errors.append(error)

    @safely
    def _end_report(self) -> None:
        self.session.assertions.end_message()

    def _end_stage(self, phase: str) -> Stage:
        stage = self._stage
        stage.phase = phase
        stage.hits = self.session.take_lines(stage.errors)
        self._stage = Stage("call")
        return stage

    def _end_test(self, outcome: str) -> None:
        """End the running test with `outcome`, unless one of its stages has failed or skipped it."""
        if self.session.running is None:
            return
        self.session.note_gaps(next(iter(self._stage.errors), None))
        self.session.tracer.stop()
        stages = [self._module_stage, self._class_stage, self._end_stage(self._stage.phase)]
        hits: Hits = {}
        for stage in stages:
            add_hits(hits, stage.hits)
        duration = round(perf_counter() - self._started, 4)
        for stage in stages:
            if stage.has_failed:
                error = next(iter(stage.errors), None)
                self.session.end_test("failed", hits, error, duration=duration, phase=stage.phase)
                return
        if outcome == "passed" and any(stage.is_skipped for stage in stages):
            outcome = "skipped"
        self.session.end_test(outcome, hits, duration=duration)

    @safely
    def _end(self, escaped: BaseException | None) -> None:
        if isinstance(escaped, KeyboardInterrupt):
            self.session.is_interrupted = True
            self._end_test("unfinished")
            return
        if escaped is not None:
            self._stage.has_failed = True
            self._stage.errors.append(escaped)
        self._end_test("passed")
        self.session.pause()
