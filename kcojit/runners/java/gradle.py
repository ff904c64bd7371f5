"""Gradle's command lines: for recording, for a rerun, and for reproducing a failure."""

import re
from collections.abc import Sequence
from pathlib import Path

from kcojit.runners.java.maven import module_of
from kcojit.runners.java.names import ExactName
from kcojit.runners.protocol import relative_argument
from kcojit.traces.ids import TestId

_KEPT_OPTION = re.compile(r"-[DP].+|--offline|--(no-)?(daemon|parallel)", re.DOTALL)
_KEPT_OPTIONS_WITH_VALUE = {
    *("-D", "-g", "-I", "-p", "-P", "-x"),
    *("--exclude-task", "--gradle-user-home", "--include-build", "--init-script", "--max-workers"),
    *("--project-dir", "--project-prop", "--system-prop"),
}
_SOURCE_SET = re.compile(r"(?:^|/)src/(\w*[tT]est)/")


def recording_arguments(agent: Path, run_folder: Path, *, is_rerun: bool) -> list[str]:
    return [
        "--init-script",
        str(agent / "init.gradle"),
        f"-Dkcojit.folder={run_folder}",
        f"-Dkcojit.rerun={is_rerun}",
        # A cached configuration would skip the init script.
        "-Dorg.gradle.configuration-cache=false",
        "-Dorg.gradle.unsafe.configuration-cache=false",
    ]


def filter_patterns(names: Sequence[ExactName]) -> list[str]:
    """Return the patterns that select these tests, with every case of each."""
    patterns = []
    for name in names:
        if not name.plain_method:
            patterns.append(name.class_name)
            continue
        patterns.append(f"{name.class_name}.{name.plain_method}")
        if name.method.endswith("]"):  # JUnit 4 puts a case's name into that of its method.
            patterns.append(f"{name.class_name}.{name.plain_method}[*")
    return list(dict.fromkeys(patterns))


def rerun_arguments(arguments: Sequence[str], names: Sequence[ExactName], *, compiles_all: bool) -> list[str]:
    """Keep the options that shape the build, and replace the tasks by those that ran these tests."""
    kept = []
    words = iter(arguments)
    for word in words:
        if word in _KEPT_OPTIONS_WITH_VALUE:
            kept += [word, next(words, "")]
        elif _KEPT_OPTION.fullmatch(word) or word.partition("=")[0] in _KEPT_OPTIONS_WITH_VALUE:
            kept.append(word)
    tasks = [name.gradle_task or "test" for name in names]
    if compiles_all:
        tasks.append("testClasses")
    return [*kept, "--continue", *dict.fromkeys(tasks)]


def project_folder(arguments: Sequence[str]) -> str:
    """Return the way to the project from the folder in which Gradle started."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, _, value = word.partition("=")
        if name in ("-p", "--project-dir"):
            return value or following
    return ""


def reproduce(tests: Sequence[TestId], folder: str) -> list[str] | None:
    """Gradle fails in a module where a filter matches nothing, so this names only the first test's module."""
    module = module_of(tests[0].file, folder)
    way = relative_argument(module, folder)
    arguments = [] if way == "." else ["-p", way]
    if tests[0].file and not tests[0].names:
        return [*arguments, "testClasses"]

    task = _task_of(tests[0])
    own = [test for test in tests if (module_of(test.file, folder), _task_of(test)) == (module, task)]
    patterns = filter_patterns([name for name in map(ExactName.from_id, own) if name])
    if not patterns:
        return None
    arguments.append(task)
    for pattern in patterns:
        arguments += ["--tests", pattern]
    return arguments


def _task_of(test: TestId) -> str:
    source_set = _SOURCE_SET.search(test.file)
    return source_set[1] if source_set else "test"
