"""Recording a run of unittest or of Django's test command, which have no plugins.

`import_hooks` replaces some of their functions. Each `on_` method here gets the original function and its
arguments, and must call it whatever happens to the recording.
"""

from __future__ import annotations

import atexit
import functools
import json
from collections.abc import Callable
from os import getpid
from os.path import isfile
from pathlib import Path
from typing import Any

from .crash_recovery import mark_workers_stopped
from .invocation import ProcessStart
from .private import HOME, real_sys
from .session import Session, safely
from .unittest_names import (
    Program,
    UnittestNames,
    file_of,
    find_module,
)
from .unittest_suite import SuiteRun

__unittest = True  # unittest leaves such modules out of its tracebacks.

Original = Callable[..., Any]


class UnittestRecorder:
    """Records the start of the program and the loading of tests, and makes a `SuiteRun` for each suite."""

    def __init__(self, session: Session, python_start: Any) -> None:
        self.session = session
        self._process = getpid()
        self._start_id: str | None = None  # The file that stands for the run until a suite starts.
        self._loading: list[str] = []  # One file may load others, through `load_tests`.
        self._load_errors: list[BaseException] = []
        self._loaded: set[str] = set()
        self._is_logged = False
        self._run: SuiteRun | None = None
        self._open(python_start)

    @property
    def is_recording(self) -> bool:
        """It is false once pytest has taken over, as it does for a script that calls `pytest.main`."""
        return Session.current is self.session

    @safely
    def begin_program(self) -> None:
        """Start before the runner does, because Django and test scripts import the project first."""
        file = self._program.start_file()
        if file and not self._is_logged:
            self._start_id = self.session.names.of_file(file)
            self.session.set_runner(self._program.describe())
            self._resume()

    def on_django_command(self, original: Original, utility: Any) -> Any:
        if self._run or self.session.error:
            return original(utility)
        self._program.is_django = True
        self.begin_program()
        try:
            return original(utility)
        except BaseException as error:
            self._program_failed(error)
            raise

    def on_build_suite(self, original: Original, runner: Any, *arguments: Any, **options: Any) -> Any:
        if self.session.selection and not self._run:
            runner.parallel = 1
            runner.pdb = False  # Nobody would see the prompt.
        if self.session.is_rerun and not self._run:
            runner.interactive = False  # A rerun that was killed may have left its test database.
        return original(runner, *arguments, **options)

    def on_parallel_run(self, original: Original, *arguments: Any, **options: Any) -> Any:
        if self._run:
            return original(*arguments, **options)
        self._end_start()
        try:
            return original(*arguments, **options)
        except KeyboardInterrupt:
            self.session.is_interrupted = True
            raise
        finally:
            self._end_parallel_run()

    def on_discover_path(
        self, original: Original, loader: Any, path: str, pattern: str, *more: Any, **options: Any
    ) -> Any:
        load = functools.partial(original, loader, path, pattern, *more, **options)
        file = str(Path(path, "__init__.py"))
        if not isfile(file):  # noqa: PTH113
            file = path
            if not path.endswith(".py") or not loader._match_path(Path(path).name, path, pattern):
                return load()
            if not self._run and self._can_skip(loader, path, pattern):
                return None, False
        return self._load(load, file, loader._top_level_dir)

    def on_load_name(self, original: Original, loader: Any, name: str, module: Any = None) -> Any:
        load = functools.partial(original, loader, name, module)
        if module is not None or not isinstance(name, str):
            return load()
        return self._load(load, *find_module(name))

    def on_load_module(self, original: Original, loader: Any, module: Any, *more: Any, **options: Any) -> Any:
        suite = self._load(functools.partial(original, loader, module, *more, **options), file_of(module), "")
        if not self._run:
            self._note_module(module, suite)
        return suite

    def on_load_error(self, original: Original, *arguments: Any) -> Any:
        error = real_sys.exc_info()[1]  # The loader keeps only its text.
        if error is not None and self._loading:
            self._load_errors.append(error)
        return original(*arguments)

    def on_suite_run(self, original: Original, suite: Any, result: Any, *more: Any, **options: Any) -> Any:
        is_debug = type(result).__name__ == "_DebugResult"
        if self._run or self._loading or is_debug or self.session.error:
            return original(suite, result, *more, **options)
        self._end_start()
        self._run = SuiteRun(self.session, self._names, result)
        escaped = None
        try:
            self._run.begin(suite)
            return original(suite, result, *more, **options)
        except BaseException as error:
            escaped = error
            raise
        finally:
            self._run.end(escaped)
            self._run = None

    def on_module_set_up(self, original: Original, suite: Any, test: Any, result: Any) -> None:
        if not self._run or not self._run.owns(result):
            original(suite, test, result)
            return
        self._run.before_module_set_up(test)
        original(suite, test, result)
        self._run.after_module_set_up(test)

    def on_module_tear_down(self, original: Original, suite: Any, result: Any) -> None:
        original(suite, result)
        if self._run and self._run.owns(result):
            self._run.next_test()

    def on_class_set_up(self, original: Original, suite: Any, test: Any, result: Any) -> None:
        original(suite, test, result)
        if self._run and self._run.owns(result):
            self._run.after_class_set_up(test)

    @safely
    def _open(self, python_start: Any) -> None:
        atexit.register(self._close)
        self.session.open("unittest", parent=_parent_process())
        self.session.is_idle = True
        self.session.tracer.stop()
        self._names = UnittestNames(self.session.names)
        self._program = Program(self.session.project, python_start)

    def _log_program(self) -> None:
        """Note how this process was started. A worker takes that from its parent."""
        if getpid() != self._process:
            self._process = getpid()
            self._is_logged = False
            self._start_id = None
            self.session.reopen_after_fork(_parent_process())
        if self._is_logged:
            return
        self._is_logged = True
        parents_file = Path(HOME, f"program-{self.session.parent}.json")
        is_worker = parents_file.exists()
        if is_worker:
            runner, description, start = json.loads(parents_file.read_bytes())
        else:
            runner = self._program.runner
            description = self._program.describe()
            start = self._program.process_start()
            Path(HOME, f"program-{getpid()}.json").write_bytes(
                json.dumps([runner, description, start]).encode()
            )
        self.session.set_runner(description)
        if start:
            self.session.log_invocation(runner, ProcessStart(*start), is_worker=is_worker)

    def _resume(self) -> None:
        """Go back to the file that was loading, or to the start of the program."""
        id = self._loading[-1] if self._loading else self._start_id
        if id is not None:
            self.session.set_running(id)
            self.session.tracer.start()

    def _load(self, load: Callable[[], Any], file: str, import_folder: str) -> Any:
        if not file or self._run or not self._begin_file(file, import_folder):
            return load()
        outer_errors = self._load_errors
        self._load_errors = []
        try:
            return load()
        except BaseException as error:
            self._load_errors.append(error)
            self._start_id = None  # This file is the failure, and not the program that it ends.
            raise
        finally:
            self._end_file()
            self._load_errors = outer_errors

    @safely
    def _can_skip(self, loader: Any, path: str, pattern: str) -> bool:
        """Return whether no wanted test can come from this file."""
        wanted = self.session.selection
        if wanted is None or wanted.loads_all_files or self.session.names.of_file(path) in wanted.files:
            return False
        # Some tests are found only through another file: those of a base module, and second copies.
        is_discovered = all(loader._match_path(Path(file).name, file, pattern) for file in wanted.files)
        return is_discovered and not any(id.endswith("]") for id in wanted.ids)

    @safely
    def _begin_file(self, file: str, import_folder: str) -> bool:
        id = self.session.names.of_file(file)
        if id in self._loading:
            return False
        self._program.import_folder = import_folder
        self._log_program()
        self.session.write_imports()
        self.session.hide()
        self.session.is_idle = False
        self._loading.append(id)
        self.session.begin_file(id)
        self.session.tracer.start()
        return True

    @safely
    def _end_file(self) -> None:
        id = self._loading.pop()
        if any(isinstance(error, KeyboardInterrupt) for error in self._load_errors):
            self.session.is_interrupted = True
            self.session.end_test("unfinished", self.session.take_lines())
        self.session.write_imports()
        # The loader also tries names that are no modules, and those errors never reach the project's code.
        errors = list(filter(self._is_failure, self._load_errors))
        if errors:
            self.session.file_failed(id, errors[0])
        else:
            self._loaded.add(id)
        if not self._loading:
            self.session.unhide()
            self.session.is_idle = True
        self._resume()

    def _is_failure(self, error: BaseException) -> bool:
        if isinstance(error, (KeyboardInterrupt, real_sys.modules["unittest.case"].SkipTest)):
            return False
        return self.session.is_from_project(error)

    @safely
    def _note_module(self, module: Any, suite: Any) -> None:
        self._names.note_module(module, suite)

    @safely
    def _end_start(self) -> None:
        """Note that everything has loaded, and that tests are about to run."""
        self._log_program()
        self.session.write_imports()
        self.session.note_imports()
        if self._start_id:
            self._loaded.add(self._start_id)
        self._start_id = None
        wanted = self.session.selection
        if wanted and wanted.reports_files:
            for id in self._loaded.intersection(wanted.ids):
                self.session.file_passed(id)
        self._loaded.clear()

    @safely
    def _end_parallel_run(self) -> None:
        if not self.session.is_interrupted:
            mark_workers_stopped()
            self.session.pause()

    @safely
    def _program_failed(self, error: BaseException) -> None:
        if self._start_id is None or not self.is_recording or isinstance(error, KeyboardInterrupt):
            return
        if isinstance(error, SystemExit):
            if type(error.__context__).__name__ != "SystemCheckError" or error.__context__ is None:
                return
            error = error.__context__  # Django has found a mistake in the project, such as in a model.
        elif not self.session.is_from_project(error):
            return
        self._log_program()
        self.session.write_imports()
        self.session.file_failed(self._start_id, error)
        self._start_id = None

    def _close(self) -> None:
        if getpid() != self._process:
            return
        uncaught = getattr(real_sys, "last_value", None)
        if uncaught is not None:
            self._program_failed(uncaught)
        self.session.close()


def _parent_process() -> int:
    """Return the id of the process that started this one through `multiprocessing`, or 0."""
    multiprocessing = real_sys.modules.get("multiprocessing.process")
    parent = multiprocessing and multiprocessing.parent_process()
    return int(parent.pid) if parent else 0
