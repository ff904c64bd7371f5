"""The commands that run failed Python tests again. This imports only the standard library."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

from kcojit.runners.protocol import relative_argument
from kcojit.traces.ids import TestId

_COLLECTED_SUFFIXES = (".py", ".rst", ".txt", ".md")
_KEYWORD = re.compile(r"[\w.+-]+")  # What an expression after pytest's `-k` can hold.
_DOTTED_NAME = re.compile(r"\w[\w-]*(\.[\w-]+)*")
_PATH_OPTIONS = ("script", "module", "imports")


def pytest_command(tests: Sequence[TestId], folder: str) -> list[str] | None:
    tests = [test for test in tests if test.file.endswith(_COLLECTED_SUFFIXES)]
    if not tests:
        return None
    paths = [_path_argument(test, folder) for test in tests]
    if any("[" in path for path in paths):
        return _by_keywords(tests, paths)
    targets = ["::".join([path, *_whole_names(test)]) for path, test in zip(paths, tests, strict=True)]
    return ["pytest", *dict.fromkeys(targets)]


def unittest_command(runner: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
    """`runner` is a trace's `runner`: unittest, django or django-admin, and then any options."""
    try:
        name, *words = shlex.split(runner)
    except ValueError:
        return None
    options = dict(word.partition("=")[::2] for word in words)
    for key in _PATH_OPTIONS:
        path = options.get(key, "")
        if path.startswith("/") or ".." in path.split("/"):
            return None

    python = "python3" if options.get("python") == "python3" else "python"
    if name != "unittest":
        arguments = _django_arguments(name, options, tests, folder)
    elif "script" in options or "module" in options:
        arguments = _script_arguments(options, tests, folder)
    elif "imports" in options:
        arguments = _discovery_arguments(options["imports"], tests, folder)
    else:
        labels = _labels(tests, folder)
        arguments = labels and ["-m", "unittest", *labels]
    return [python, *arguments] if arguments else None


def _django_arguments(
    name: str, options: Mapping[str, str], tests: Sequence[TestId], folder: str
) -> list[str]:
    script = options.get("script") or options.get("module") or posixpath.join(folder, "manage.py")
    script = posixpath.normpath(script)
    settings = options.get("settings")
    if name == "django-admin":
        arguments = ["-m", "django", "test"]
        import_folders = [folder]
    else:
        arguments = [*_program({"script": script, **options}, folder), "test"]
        import_folders = [posixpath.dirname(script) or ".", folder]
    if settings and _DOTTED_NAME.fullmatch(settings):
        arguments.append(f"--settings={settings}")
    if "imports" in options:
        import_folders.insert(0, options["imports"])
        arguments.append(f"--pythonpath={relative_argument(options['imports'], folder)}")

    for import_folder in import_folders:
        labels = _labels(tests, import_folder)
        # The script or the settings stand for a run that failed before it loaded any test.
        if settings in labels or any(test.file == script for test in tests):
            return arguments
        if labels:
            return [*arguments, *labels]
    return []


def _script_arguments(options: Mapping[str, str], tests: Sequence[TestId], folder: str) -> list[str]:
    """A file of tests takes their names. Nothing is known of another script's arguments."""
    program = _program(options, folder)
    script = options.get("module") or options["script"]
    names = [".".join(_selectable_names(test)) for test in tests]
    if program and all(test.file == script for test in tests) and all(map(_DOTTED_NAME.fullmatch, names)):
        return [*program, *dict.fromkeys(names)]
    return program


def _discovery_arguments(imports: str, tests: Sequence[TestId], folder: str) -> list[str]:
    """Only discovery can put another folder on the path, and it takes the tests of one file."""
    file = tests[0].file
    start, file_name = posixpath.split(file)
    if not _module_name(file, imports):
        return []
    arguments = ["-m", "unittest", "discover", "-s", relative_argument(start, folder)]
    if (start or ".") != imports:
        arguments += ["-t", relative_argument(imports, folder)]
    arguments += ["-p", file_name]

    patterns = []
    for test in tests:
        names = _selectable_names(test)
        if test.file != file:
            continue
        if not names:
            return arguments
        patterns.append(".".join(["*", *names, "*"][:3]))
    for pattern in dict.fromkeys(patterns):
        arguments += ["-k", pattern]
    return arguments


def _program(options: Mapping[str, str], folder: str) -> list[str]:
    if not options.get("module"):
        return [relative_argument(options.get("script", ""), folder)]
    module = _module_name(options["module"], folder)
    return ["-m", module.removesuffix(".__main__")] if module else []


def _labels(tests: Sequence[TestId], import_folder: str) -> list[str]:
    """Return the dotted names by which unittest and Django know these tests."""
    labels = []
    for test in tests:
        if test.file:
            label = ".".join([_module_name(test.file, import_folder), *_selectable_names(test)])
        else:
            label = ".".join(
                _whole_names(test)
            )  # An imported report may give the module in the class's name.
        if _DOTTED_NAME.fullmatch(label):
            labels.append(label)
    return list(dict.fromkeys(labels))


def _selectable_names(test: TestId) -> Sequence[str]:
    """Return the class and the method, as far as they are known. A doctest has neither."""
    if len(test.names) < 2:
        return ()
    return _whole_names(test)


def _module_name(file: str, import_folder: str) -> str:
    """Return the name by which the file is imported from that folder, or an empty string."""
    path = relative_argument(file, import_folder)
    stem = path.removesuffix(".py").removesuffix("/__init__")
    name = stem.replace("/", ".")
    if not path.endswith(".py") or "." in stem or not _DOTTED_NAME.fullmatch(name):
        return ""
    return name


def _path_argument(test: TestId, folder: str) -> str:
    # Pytest would read a conftest.py that is named outright as a file of tests.
    is_conftest = posixpath.basename(test.file) == "conftest.py"
    return relative_argument(posixpath.dirname(test.file) if is_conftest else test.file, folder)


def _whole_names(test: TestId) -> Sequence[str]:
    return test.names[: test.whole_names]


def _by_keywords(tests: Sequence[TestId], paths: Sequence[str]) -> list[str] | None:
    """Pytest refuses a path with a bracket, so name the folder above it and filter by keywords."""
    folders = [posixpath.dirname(path.partition("[")[0]) or "." for path in paths]
    terms = []
    for test in tests:
        keywords = [posixpath.basename(test.file), *_whole_names(test)]
        usable = [word for word in keywords if _KEYWORD.fullmatch(word) and word != "conftest.py"]
        if not usable:
            return None
        terms.append(" and ".join(usable))
    return ["pytest", *dict.fromkeys(folders), "-k", " or ".join(terms)]
