"""What a trace calls unittest's tests, and the way in which they were started."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from os.path import isfile
from pathlib import Path
from typing import Any, NamedTuple

from .invocation import ProcessStart, python_command
from .private import real_sys
from .project import Names, Project

# The attribute that holds the file which loaded a test that is not a method, such as a doctest.
_LOADED_BY = "_kcojit_loaded_by"


class TestName(NamedTuple):
    id: str
    exact_name: str


class UnittestNames:
    """Gives a test the same id in every worker and selection."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._classes: dict[type, tuple[str, str]] = {}  # The id and file of each.
        self._homes: dict[type, tuple[Any, str]] = {}  # For generated classes, the module and the name in it.
        self._counts: Counter[tuple[str, str]] = Counter()

    def begin_run(self) -> None:
        """A test that is in one suite twice gets two ids. One that a later suite retries keeps its id."""
        self._counts.clear()

    def note_module(self, module: Any, suite: Any) -> None:
        """Remember the module for those of its tests whose class does not say where they are."""
        for name, kind in _test_classes(module):
            if getattr(real_sys.modules.get(kind.__module__), kind.__name__, None) is not kind:
                self._homes.setdefault(kind, (module, name))
        for test in tests_in(suite):
            if not _is_method(test) and hasattr(test, "__dict__"):
                vars(test).setdefault(_LOADED_BY, file_of(module))

    def of_test(self, test: Any) -> TestName:
        owner = None
        exact_name = str(test.id()) if hasattr(test, "id") else type(test).__name__
        if _is_method(test):
            owner = type(test)
            parent, file = self._of_class(owner)
            name = test._testMethodName
        else:
            file = getattr(test, _LOADED_BY, "")
            parent = self._of_file(file)
            name = exact_name
        self._counts[parent, name] += 1
        count = self._counts[parent, name]
        return TestName(self._names.of_member(parent, name, owner, file, count), f"{exact_name} {count}")

    def _of_file(self, file: str) -> str:
        return self._names.of_file(file) if file else ""

    def _of_class(self, kind: type) -> tuple[str, str]:
        if kind in self._classes:
            return self._classes[kind]
        module, name = self._homes.get(kind) or (real_sys.modules.get(kind.__module__), kind.__name__)
        file = file_of(module)
        parent = self._of_file(file)
        # Names that are cut get numbers. These follow the alphabet, and not the order in which tests run.
        for sibling, _ in _test_classes(module):
            self._names.of_member(parent, sibling, module, file)
        id = self._names.of_member(parent, name, module, file)
        for method in dir(kind):
            if method.startswith("test"):
                self._names.of_member(id, method, kind, file)
        self._classes[kind] = id, file
        return id, file


class Program:
    """How this process was started: as `python -m unittest`, as Django's command, or by a script."""

    def __init__(self, project: Project, python_start: Any) -> None:
        """`python_start` is an `import_hooks.PythonStart`."""
        self._project = project
        self._python_start = python_start
        self.is_django = False
        self.import_folder = ""  # The folder that the names of the test modules start from.

        main = real_sys.modules["__main__"]
        self._module: str | None = getattr(getattr(main, "__spec__", None), "name", None)
        # `coverage run` replaces the main module and the arguments, and a rerun must do without it.
        self._argv: list[str] = python_start.argv if main is python_start.main else list(real_sys.argv)
        self._file = file_of(main) or self._argv[0]
        self._main_path = project.path_of(self._file)

    @property
    def runner(self) -> str:
        # A script that builds Django's command line by itself may not take the names of tests.
        return "django" if self.is_django and self._argv[1:2] == ["test"] else "unittest"

    def process_start(self) -> ProcessStart | None:
        if self._module:
            command = python_command("-m", self._module.removesuffix(".__main__"))
        elif isfile(self._file):  # noqa: PTH113
            command = python_command(self._argv[0])
        elif self._argv[0] == "-c" and hasattr(real_sys, "orig_argv"):
            command = python_command("-c", real_sys.orig_argv[-len(self._argv)])
        else:
            return None
        return ProcessStart(
            command, self._argv[1:], self._python_start.folder, self._python_start.environment
        )

    def start_file(self) -> str | None:
        """Return the file that stands for the whole run if it fails before it has loaded any test."""
        if self._main_path:
            return self._file
        return find_module(self._django_settings())[0] or None

    def describe(self) -> str:
        """Return the `runner` of the trace: a name, and what it takes to run one of the tests again."""
        name = self.runner
        options = {}
        if self._main_path:
            options["module" if self._module else "script"] = self._main_path
        folder = self._project.relative(Path(self._python_start.folder))
        usual_folders = [folder]
        if name == "django":
            usual_folders.append(self._project.relative(Path(self._file).parent))
            settings = self._django_settings()
            if self._project.path_of(find_module(settings)[0]):
                options["settings"] = settings
            if not self._main_path:
                name = "django-admin"
            elif self._argv[0] == "manage.py":
                options.pop("script", None)

        imports = self.import_folder and self._project.relative(Path(self.import_folder))
        if imports and imports not in usual_folders:
            options["imports"] = imports
        python = Path(real_sys.executable)
        if python.name.startswith("python3") and not python.with_name("python" + python.suffix).exists():
            options["python"] = "python3"
        return shlex.join([name, *(f"{key}={value}" for key, value in options.items())])

    def _django_settings(self) -> str:
        """Return the settings module that the user named. Any other is the script's own default."""
        for index, word in enumerate(self._argv):
            if word.startswith("--settings="):
                return word.partition("=")[2]
            if word == "--settings":
                return "".join(self._argv[index + 1 : index + 2])
        return str(self._python_start.environment.get("DJANGO_SETTINGS_MODULE", ""))


def find_module(name: str) -> tuple[str, str]:
    """Return the file of the module that a dotted name starts with, and its entry in the path.

    Both are empty if there is none. This imports nothing.
    """
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        for entry in real_sys.path:
            folder = os.path.abspath(entry)  # noqa: PTH100
            stem = os.sep.join([folder, *parts[:length]])  # noqa: PTH118
            for file in (f"{stem}{os.sep}__init__.py", f"{stem}.py"):
                if name and isfile(file):  # noqa: PTH113
                    return file, folder
    return "", ""


def file_of(module: Any) -> str:
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""


def members_of(suite: Any) -> Sequence[Any] | None:
    """Return what a suite holds, or None for a test. Iterating over a lazy suite would empty it."""
    if not isinstance(suite, real_sys.modules["unittest.suite"].BaseTestSuite):
        return None
    return [member for member in getattr(suite, "_tests", ()) if member is not None]


def tests_in(suite: Any) -> Iterator[Any]:
    members = members_of(suite)
    if members is None:
        yield suite
        return
    for member in members:
        yield from tests_in(member)


def is_placeholder(test: Any) -> bool:
    """Return whether the loader made this test up, for a module that failed to load or skipped itself."""
    return type(test).__module__ == "unittest.loader"


def _is_method(test: Any) -> bool:
    is_wrapper = hasattr(test, "_dt_test") or hasattr(test, "_testFunc")
    return hasattr(test, "_testMethodName") and not is_wrapper


def _test_classes(module: Any) -> Iterator[tuple[str, type]]:
    base = real_sys.modules["unittest.case"].TestCase
    attributes = getattr(module, "__dict__", {})
    for name in sorted(attributes):
        value = attributes[name]
        if issubclass(type(value), type) and issubclass(value, base):  # `isinstance` wakes lazy objects.
            yield name, value
