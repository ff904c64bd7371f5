"""The runner for JUnit. It imports the rest of its package only for a Java project."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from kcojit.runners.protocol import Invocation, Launch, Selection
from kcojit.runners.scripts import command_text
from kcojit.traces.ids import TestId
from kcojit.traces.working_dir import WorkingDir

_BUILD_TOOL = re.compile(r"(?<![\w.-])(mvn|gradle)w?(\.cmd|\.bat)?(?![\w./\\-])")
_OTHER_RUNNER = re.compile(
    r"(py\.?test|python[\d.]*|tox|nox|uv|poetry|go|node|npx|jest|vitest|mocha)(\.exe)?"
)
_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")


class JavaRunner:
    # A trace names the tool that started JUnit, since that is how to run its tests again.
    names: tuple[str, ...] = ("mvn", "mvnw", "gradle", "gradlew", "junit")

    def recognises(self, command: Sequence[str], working_dir: WorkingDir) -> bool:
        return build_tool(command, working_dir) is not None

    def record(self, launch: Launch) -> AbstractContextManager[None]:
        from kcojit.runners.java.recording import record

        return record(launch, build_tool(launch.command, launch.working_dir) or "mvn")

    def select(self, invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
        from kcojit.runners.java.reruns import select

        return select(invocation, selection, root, copy)

    def reproduce(self, name: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
        from kcojit.runners.java import gradle, maven

        if name == "junit" or name not in self.names:
            return None
        program = f"./{name}" if name.endswith("w") else name
        tool = maven if name.startswith("mvn") else gradle
        arguments = tool.reproduce(tests, folder)
        return [program, *arguments] if arguments else None


def build_tool(command: Sequence[str], working_dir: WorkingDir) -> str | None:
    """Return "mvn" or "gradle" if the command may start that tool."""
    program = Path(command[0]).name
    if named := _BUILD_TOOL.fullmatch(program):
        return named[1]
    if _OTHER_RUNNER.fullmatch(program):
        return None
    if named := _BUILD_TOOL.search(command_text(command, working_dir.here)):
        return named[1]
    for folder in (working_dir.here, working_dir.root):
        for name in _BUILD_FILES:
            if (folder / name).exists():
                return "mvn" if name == "pom.xml" else "gradle"
    return None
