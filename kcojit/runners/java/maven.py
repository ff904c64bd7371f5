"""Maven's command lines: for selecting tests, for a rerun, and for reproducing a failure."""

import posixpath
import re
from collections.abc import Sequence

from kcojit.runners.java.names import ExactName
from kcojit.runners.protocol import relative_argument
from kcojit.traces.ids import TestId

MAX_FILTER_LENGTH = 30_000

# A module without a selected test is no error. Surefire's versions name the setting differently.
_ALLOW_NO_TESTS = ["-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"]
_ALLOW_NO_INTEGRATION_TESTS = ["-Dfailsafe.failIfNoSpecifiedTests=false", "-Dit.failIfNoSpecifiedTests=false"]
_NO_TEST = "KcojitSelectsNoTest"
_RERUN_SETTINGS = (
    "-Dmaven.test.failure.ignore=true",
    "-Dsurefire.skipAfterFailureCount=0",
    # A project may bind these to an early phase.
    "-Dmaven.install.skip=true",
    "-Dmaven.deploy.skip=true",
    "-Dinvoker.skip=true",
    # Code with some hunks undone need not be tidy.
    "-Dcheckstyle.skip=true",
    "-Dspotless.check.skip=true",
    "-Drat.skip=true",
    "-Dmaven.javadoc.skip=true",
    "-Djacoco.skip=true",
)
_OPTIONS_WITH_VALUE = {
    *("-b", "-D", "-f", "-gs", "-gt", "-l", "-P", "-pl", "-rf", "-s", "-t", "-T"),
    *("--activate-profiles", "--builder", "--define", "--file", "--global-settings", "--global-toolchains"),
    *("--log-file", "--projects", "--resume-from", "--settings", "--threads", "--toolchains"),
}
_DROPPED_OPTION = re.compile(
    r"(-l|--log-file|-rf|--resume-from|--color|-U|--update-snapshots)(=.*)?"
    r"|(-D|--define)=?(it\.)?test(=.*)?",
    re.DOTALL,
)
_PACKAGING_PHASES = {"package", "integration-test", "post-integration-test", "verify", "install", "deploy"}
_INTEGRATION_TEST = re.compile(r"(.*\.)?(IT[A-Z]\w*|\w*IT|\w*ITCase)(\$.*)?")


def filter_arguments(names: Sequence[ExactName], command: Sequence[str]) -> list[str]:
    """Return the arguments that make `command` run only these tests, with every case of each."""
    integration_tests = []
    if "verify" in command:
        integration_tests = [name for name in names if _is_integration_test(name)]
    unit_tests = [name for name in names if not integration_tests or not _is_integration_test(name)]
    arguments = [f"-Dtest={_patterns(unit_tests)}", *_ALLOW_NO_TESTS]
    if integration_tests:
        arguments += [f"-Dit.test={_patterns(integration_tests)}", *_ALLOW_NO_INTEGRATION_TESTS]
    if sum(map(len, arguments)) > MAX_FILTER_LENGTH:
        return []
    return arguments


def rerun_arguments(arguments: Sequence[str], names: Sequence[ExactName]) -> list[str]:
    """Keep the user's options, and replace the goals by one phase that installs and deploys nothing."""
    options, goals = _split(arguments)
    kept = []
    for option in options:
        if not _DROPPED_OPTION.fullmatch("=".join(option)):
            kept += option
    # Otherwise the other modules would come from the local repository, without the undone hunks.
    if any(word.partition("=")[0] in ("-pl", "--projects") for word in kept):
        kept.append("--also-make")

    phase = "test"
    if _PACKAGING_PHASES.intersection(goals):  # One module may need another's jar.
        phase = "package"
    if phase == "package" and any(map(_is_integration_test, names)):
        phase = "verify"
    # The project's `argLine` may need the property that this goal sets.
    agents = [goal for goal in goals if ":prepare-agent" in goal]
    return [*kept, *_RERUN_SETTINGS, *agents, phase]


def project_folder(arguments: Sequence[str]) -> str:
    """Return the way to the project from the folder in which Maven started."""
    for option in _split(arguments)[0]:
        name, _, path = "=".join(option).partition("=")
        if name in ("-f", "--file"):
            return posixpath.dirname(path) if path.endswith(".xml") else path
    return ""


def reproduce(tests: Sequence[TestId], folder: str) -> list[str] | None:
    names = [name for name in map(ExactName.from_id, tests) if name]
    if names:
        phase = "verify" if any(map(_is_integration_test, names)) else "test"
        arguments = [phase, *filter_arguments(names, [phase])]
    elif all(test.file and not test.names for test in tests):
        arguments = ["test-compile"]
    else:
        return None

    modules = dict.fromkeys(relative_argument(module_of(test.file, folder), folder) for test in tests)
    if list(modules) == ["."]:
        return [word for word in arguments if word not in _ALLOW_NO_TESTS or "verify" in arguments]
    if "." not in modules:
        arguments += ["-pl", ",".join(modules), "-am"]
    return arguments


def module_of(path: str, default: str) -> str:
    """Return the folder of a file's module, by the layout that Maven and Gradle expect."""
    module, separator, _ = f"/{path}".partition("/src/")
    if not separator:
        return default
    return module[1:] or "."


def _split(arguments: Sequence[str]) -> tuple[list[list[str]], list[str]]:
    """Return the options, each with its value, and the goals."""
    options = []
    goals = []
    words = iter(arguments)
    for word in words:
        if word in _OPTIONS_WITH_VALUE:
            options.append([word, next(words, "")])
        elif word.startswith("-"):
            options.append([word])
        else:
            goals.append(word)
    return options, goals


def _is_integration_test(name: ExactName) -> bool:
    return bool(_INTEGRATION_TEST.fullmatch(name.class_name))


def _patterns(names: Sequence[ExactName]) -> str:
    methods_by_class: dict[str, dict[str, None]] = {}
    for name in names:
        methods = methods_by_class.setdefault(name.class_name, {})
        methods[name.plain_method] = None
        if name.method.endswith("]"):  # JUnit 4 puts a case's name into that of its method.
            methods[f"{name.plain_method}[*]"] = None
    patterns = []
    for class_name, methods in methods_by_class.items():
        patterns.append(class_name if "" in methods else f"{class_name}#{'+'.join(methods)}")
    return ",".join(patterns) or _NO_TEST
