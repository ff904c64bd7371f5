"""Reading the scripts that a project defines for npm, tox, nox, Hatch and PDM, without running them."""

import ast
import configparser
import json
import os
import re
import shlex
import tomllib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from kcojit.git.repository import Repository
from kcojit.workflows.document import as_list, as_map, as_text

MAX_FILE_BYTES = 2**20

_TOX_CONDITION = re.compile(r"([\w!{},.-]+):\s+(.*)")
_TOX_COMMAND_KEYS = ("commands_pre", "commands", "commands_post")


class ProjectFiles:
    """The files of a work tree. One that is missing, invalid or outside it reads as empty."""

    def __init__(self, repository: Repository) -> None:
        self.root = repository.root
        self._repository = repository
        self._toml_files: dict[Path, dict[str, Any]] = {}

    def read(self, path: Path) -> str:
        with suppress(OSError, ValueError):
            path = Path(os.path.realpath(path))
            if path.is_relative_to(self.root) and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                return path.read_text(encoding="utf-8-sig", errors="replace")
        return ""

    @cached_property
    def package_folders(self) -> list[Path]:
        """The folders below the root that hold a package.json."""
        options = ("-z", "--cached", "--others", "--exclude-standard", "--exclude=node_modules")
        listing = self._repository.text("-C", str(self.root), "ls-files", *options, "--", "*/package.json")
        return [(self.root / path).parent for path in listing.split("\0") if path]

    def package(self, folder: Path) -> dict[str, Any]:
        """Return the package.json that npm would use in `folder`."""
        for candidate in (folder, *folder.parents):
            with suppress(ValueError, RecursionError):
                return as_map(json.loads(self.read(candidate / "package.json")))
        return {}

    def tox_default_environments(self, folder: Path) -> list[str]:
        ini = self._tox_ini(folder)
        settings = as_map(ini.get("tox") or ini.get("tox:tox")) or self._tox_toml(folder)
        names = as_list(settings.get("envlist") or settings.get("env_list"))
        return re.findall(r"[\w.-]+", " ".join(map(as_text, names)))

    def tox_commands(self, folder: Path, environment: str) -> tuple[str, bool]:
        """Return the commands of a tox environment, and whether it has its own instead of the common ones."""
        ini = self._tox_ini(folder)
        toml = self._tox_toml(folder)
        common = as_map(ini.get("testenv") or toml.get("env_run_base"))
        own = as_map(ini.get(f"testenv:{environment}") or as_map(toml.get("env")).get(environment))
        lines = []
        for key in _TOX_COMMAND_KEYS:
            commands = own.get(key, common.get(key))
            if isinstance(commands, str):
                lines += _lines_for_environment(commands, environment)
            else:
                lines += [shlex.join(map(as_text, as_list(command))) for command in as_list(commands)]
        script = re.sub(r"\{env_?python\}", "python", "\n".join(lines))
        # Commands that refer to another section cannot be judged alone.
        return script, "commands" in own and "{[" not in script

    def nox_sessions(self, folder: Path) -> dict[str, str]:
        """Return the commands of each session in noxfile.py, as far as they are written out."""
        try:
            module = ast.parse(self.read(folder / "noxfile.py"))
        except (SyntaxError, ValueError, RecursionError):
            return {}
        sessions = {}
        for function in module.body:
            if isinstance(function, ast.FunctionDef) and function.decorator_list:
                sessions[function.name] = _commands_in(function)
        return sessions

    def task(self, folder: Path, tool: str, name: str) -> str:
        """Return a script that pyproject.toml or hatch.toml defines for `tool`: hatch, pdm or poe."""
        settings = as_map(as_map(self._toml(folder / "pyproject.toml").get("tool")).get(tool))
        scripts = as_map(settings.get("scripts") or settings.get("tasks"))
        prefix = ""  # Hatch's scripts call each other within one environment.
        if tool == "hatch":
            environments = as_map(self._toml(folder / "hatch.toml").get("envs") or settings.get("envs"))
            environment, _, name = name.rpartition(":")
            prefix = f"{environment}:"
            for key in ("default", environment):
                scripts = scripts | as_map(as_map(environments.get(key)).get("scripts"))

        script = scripts.get(name)
        if isinstance(script, dict):
            script = (
                script.get("cmd") or script.get("shell") or script.get("composite") or script.get("sequence")
            )
        lines = []
        for line in map(as_text, as_list(script)):
            first_word = line.partition(" ")[0]
            if first_word in scripts and first_word != name:
                line = f"{tool} run {prefix}{line}"
            lines.append(line)
        return "\n".join(lines)

    def maven_default_goals(self, folder: Path) -> list[str]:
        goals = re.search(r"<defaultGoal>([^<]*)<", self.read(folder / "pom.xml"))
        return goals[1].split() if goals else []

    def _toml(self, path: Path) -> dict[str, Any]:
        if path not in self._toml_files:
            self._toml_files[path] = {}
            with suppress(ValueError, RecursionError):
                self._toml_files[path] = tomllib.loads(self.read(path))
        return self._toml_files[path]

    def _tox_toml(self, folder: Path) -> dict[str, Any]:
        tools = as_map(self._toml(folder / "pyproject.toml").get("tool"))
        return as_map(tools.get("tox")) or self._toml(folder / "tox.toml")

    def _tox_ini(self, folder: Path) -> dict[str, dict[str, str]]:
        embedded = as_text(self._tox_toml(folder).get("legacy_tox_ini"))
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            parser.read_string(self.read(folder / "tox.ini") or embedded or self.read(folder / "setup.cfg"))
        return {name: dict(parser[name]) for name in parser.sections()}


def _lines_for_environment(commands: str, environment: str) -> list[str]:
    """Return the lines of a tox.ini value, without those that are meant for other environments."""
    lines = []
    for line in commands.splitlines():
        conditional = _TOX_CONDITION.match(line)
        if conditional:
            factors = re.findall(r"[\w.]+", conditional[1])
            if "!" not in conditional[1] and set(factors).isdisjoint(environment.split("-")):
                continue
            line = conditional[2]
        lines.append(line.removeprefix("- "))
    return lines


def _commands_in(function: ast.FunctionDef) -> str:
    lines = []
    for call in ast.walk(function):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            words = [str(word.value) for word in call.args if isinstance(word, ast.Constant)]
            if call.func.attr in ("run", "run_always"):
                lines.append(shlex.join(words or ["unknown"]))
            elif call.func.attr == "notify":
                lines.append(shlex.join(["nox", "-s", *words]))
    return "\n".join(lines)
