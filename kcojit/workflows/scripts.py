"""Finding out whether a script runs tests or publishes, by following it into the project's own scripts."""

import fnmatch
import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from kcojit.workflows.document import as_map, as_text
from kcojit.workflows.makefile import Makefile
from kcojit.workflows.programs import (
    WRAPPERS,
    Effect,
    effect_of_name,
    effect_of_program,
    maven_goals,
    program_name,
)
from kcojit.workflows.project import ProjectFiles
from kcojit.workflows.shell import expand_variables, operands, option_values, skip_options, split_commands

MAX_DEPTH = 40

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_INSTALLED_PROGRAM = re.compile(r"(node_modules|venv)/|(gradlew|mvnw)$")
_SHELLS = ("bash", "sh", "zsh", "dash", "source", ".", "pwsh", "powershell")
_PACKAGE_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_PACKAGE_OPTIONS = (*_PACKAGE_FOLDER_OPTIONS, "--filter", "-F", "--workspace", "--loglevel", "--reporter")
_ALL_PACKAGES_OPTIONS = ("-r", "--recursive", "-ws", "--workspaces")
_INSTALL_COMMANDS = ("", "add", "ci", "config", "i", "install", "link", "ls", "remove", "uninstall", "update")
_MAKE_OPTIONS = ("-C", "--directory", "-f", "--file", "-I")
_TOX_OPTIONS_WITHOUT_TESTS = {
    "--notest",
    "-n",
    "--version",
    "--help",
    "-l",
    "-a",
    "--listenvs",
    "--showconfig",
}


class ScriptReader:
    """Reads one step's script. `variables` holds the step's environment, and gains what the script sets."""

    def __init__(self, project: ProjectFiles, variables: dict[str, str]) -> None:
        self._project = project
        self._variables = variables
        self._known: dict[Hashable, Effect] = {}
        self._depth = 0

    def read(self, script: str, folder: Path) -> Effect:
        effect = Effect.NOTHING
        for words in split_commands(script):
            words = expand_variables(words, self._variables)
            if words[:1] in (["cd"], ["pushd"]):
                folder = self._enter(folder, words[1:])
            else:
                effect |= self._command(words, folder)
        return effect

    def _command(self, words: list[str], folder: Path) -> Effect:
        while words and (words[0] == "export" or _ASSIGNMENT.match(words[0])):
            name, _, value = words[0].partition("=")
            self._variables[name] = value
            words = words[1:]
        if not words:
            return Effect.NOTHING
        key = (folder, self._variables.get("TOXENV"), *words)
        return self._once(key, lambda: self._program(words[0], words[1:], folder))

    def _once(self, key: Hashable, read: Callable[[], Effect]) -> Effect:
        """Read each script only once, since scripts may call each other in a circle."""
        if key not in self._known and self._depth < MAX_DEPTH:
            self._known[key] = Effect.NOTHING
            self._depth += 1
            self._known[key] = read()
            self._depth -= 1
        return self._known.get(key, Effect.UNKNOWN)

    def _program(self, path: str, arguments: list[str], folder: Path) -> Effect:
        program = program_name(path)
        is_own_file = "/" in path and not _INSTALLED_PROGRAM.search(path)
        if is_own_file and _is_shell_script(path, self._project.read(folder / path)):
            return self._shell([path], folder)
        if program in ("hatch", "pdm", "poe"):
            return self._task(program, arguments, folder)
        wrapped = self._wrapped(program, arguments, folder)
        if wrapped is not None:
            return wrapped

        match program:
            case "python" | "pypy" | "py":
                return self._python(arguments, folder)
            case "coverage" if arguments[:1] == ["run"]:
                return self._python(arguments[1:], folder)
            case "node" | "tsx" | "ts-node":
                if "--test" in arguments:
                    return Effect.TESTS
                if "--run" in arguments:
                    return self._package_scripts(option_values(arguments, "--run"), [folder])
                return self._command(skip_options(arguments, ("-r", "--require", "--import")), folder)
            case "npm" | "pnpm" | "yarn" | "bun":
                return self._package_manager(program, arguments, folder)
            case "npm-run-all" | "run-s" | "run-p":
                return self._package_scripts(operands(arguments), [folder])
            case "concurrently":
                commands = [re.sub(r"^(npm|pnpm|yarn):", r"\1 run ", word) for word in operands(arguments)]
                return self.read("\n".join(commands), folder)
            case "turbo" | "lerna" | "nx":
                names = operands(arguments) + option_values(arguments, "--target", "--targets")
                names = ",".join(names).split(",")
                return self._package_scripts(names, self._project.package_folders)
            case "make" | "gmake" | "mingw32-make":
                return self._make(arguments, folder)
            case "tox":
                return self._tox(arguments, folder)
            case "nox":
                return self._nox(arguments, folder)
            case "just" | "task" | "invoke" | "inv":
                return _combine(map(effect_of_name, operands(arguments)))
            case "mvn" | "mvnw" if not maven_goals(arguments):
                arguments = arguments + self._project.maven_default_goals(folder)
            case _ if program in _SHELLS:
                return self._shell(arguments, folder)
        return effect_of_program(program, arguments)

    def _wrapped(self, program: str, arguments: list[str], folder: Path) -> Effect | None:
        """Follow a command such as `uv run pytest`. Return None if the program is no such wrapper."""
        for wrapper, options in WRAPPERS.items():
            name, *subcommand = wrapper.split()
            rest = skip_options(arguments, options)
            if name != program or rest[: len(subcommand)] != subcommand:
                continue
            rest = skip_options(rest[len(subcommand) :], options)
            own_options = arguments[: len(arguments) - len(rest)]
            if program == "timeout":
                rest = rest[1:]
            effect = self._command(rest, self._enter(folder, option_values(own_options, "--directory")))
            if program in ("pipenv", "pixi", "rye") and rest[:1] in (["test"], ["tests"]):
                return Effect.TESTS  # These also run tasks by name.
            return effect
        return None

    def _python(self, arguments: list[str], folder: Path) -> Effect:
        if arguments and re.fullmatch(r"-m\w+", arguments[0]):
            return self._command([arguments[0].removeprefix("-m"), *arguments[1:]], folder)
        words = skip_options(arguments, ("-W", "-X", "--source", "--rcfile", "--omit", "--include"))
        if "-c" in arguments[: len(arguments) - len(words)]:
            return Effect.UNKNOWN
        if words and re.fullmatch(r"(.*/)?(tests?|test_\w+)\.py", words[0]):
            return Effect.TESTS
        return self._command(words, folder)

    def _shell(self, arguments: list[str], folder: Path) -> Effect:
        words = skip_options(arguments, ("-o", "-eo", "-euo"))
        if not words:
            return Effect.UNKNOWN
        options = arguments[: len(arguments) - len(words)]
        if any(re.fullmatch(r"-[a-z]*c|-[Cc]ommand", option) for option in options):
            return self.read(words[0], folder)
        if _INSTALLED_PROGRAM.search(words[0]):
            return self._command(words, folder)
        by_name = effect_of_name(program_name(words[0]))
        script = self._project.read(folder / words[0])
        if not script:
            return by_name
        return self.read(script, folder) | (by_name & Effect.PUBLISHES)

    def _package_manager(self, program: str, arguments: list[str], folder: Path) -> Effect:
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        folder = self._enter(folder, option_values(own, *_PACKAGE_FOLDER_OPTIONS))
        selectors = ("--filter", "-F") if program == "pnpm" else ("--workspace", "-w")
        with_value = (*_PACKAGE_OPTIONS, *selectors)
        packages = option_values(own, *selectors)
        if any(option in own for option in _ALL_PACKAGES_OPTIONS):
            packages.append("*")

        words = skip_options(arguments, with_value)
        if words[:1] == ["workspace"]:
            packages, words = words[1:2], words[2:]
        elif words[:1] == ["workspaces"]:
            packages, words = ["*"], skip_options(words[2:] if "foreach" in words else words[1:])
        if words[:1] in (["exec"], ["dlx"], ["x"]):
            return self._command(skip_options(words[1:], with_value), folder)
        is_run = words[:1] in (["run"], ["run-script"])
        if is_run:
            words = skip_options(words[1:], with_value)

        name = words[0] if words else ""
        if not is_run and name in _INSTALL_COMMANDS:
            return Effect.NOTHING
        if not is_run and name == "publish":
            return Effect.PUBLISHES
        if not is_run and name in ("t", "tst", "it", "cit", "install-test", "install-ci-test"):
            name = "test"
        folders = self._select_packages(packages) if packages else [folder]
        is_defined = any(name in as_map(self._project.package(each).get("scripts")) for each in folders)
        effect = self._package_scripts([name], folders)
        if not is_defined and program != "npm":  # The others also run installed programs.
            effect |= self._command(words, folder)
        return effect

    def _select_packages(self, selectors: list[str]) -> list[Path]:
        """Return the folders of the named packages of a workspace, or all if the selectors are not names."""
        selected = []
        for folder in self._project.package_folders:
            names = (
                self._project.package(folder).get("name"),
                folder.relative_to(self._project.root).as_posix(),
            )
            if any(selector.removeprefix("./") in names for selector in selectors):
                selected.append(folder)
        return selected if len(selected) == len(selectors) else self._project.package_folders

    def _package_scripts(self, patterns: list[str], folders: list[Path]) -> Effect:
        effect = Effect.NOTHING
        for pattern in patterns:
            effects = []
            for folder in folders:
                scripts = as_map(self._project.package(folder).get("scripts"))
                for name in fnmatch.filter(scripts, pattern):
                    effects.append(self._package_script(name, scripts, folder))
            effect |= _combine(effects or [effect_of_name(pattern)])
        return effect

    def _package_script(self, name: str, scripts: dict[str, object], folder: Path) -> Effect:
        effect = _with_name(name, self.read(as_text(scripts[name]), folder))
        for hook in (f"pre{name}", f"post{name}"):
            effect |= self.read(as_text(scripts.get(hook)), folder)
        return effect

    def _make(self, arguments: list[str], folder: Path) -> Effect:
        folder = self._enter(folder, option_values(arguments, "-C", "--directory"))
        names = option_values(arguments, "-f", "--file") or ["GNUmakefile", "makefile", "Makefile"]
        text = "\n".join(self._project.read(folder / name) for name in names)
        overrides = {}
        targets = []
        for word in operands(arguments, _MAKE_OPTIONS):
            if assignment := _ASSIGNMENT.match(word):
                overrides[assignment[1]] = assignment[2]
            elif not word.isdecimal():  # As in `-j 4`.
                targets.append(word)
        makefile = Makefile(text, lambda name: self._project.read(folder / name), overrides)

        def read_target(target: str) -> Effect:
            effect = Effect.NOTHING
            for name in filter(makefile.has_target, makefile.prerequisites(target)):
                effect |= read_once(name)
            own = _combine(self.read(script, folder) for script in makefile.recipe(target))
            return effect | _with_name(target, own)

        def read_once(target: str) -> Effect:
            if not makefile.has_target(target):
                return effect_of_name(target)
            return self._once((makefile, target), lambda: read_target(target))

        return _combine(map(read_once, targets or [makefile.default_target]))

    def _tox(self, arguments: list[str], folder: Path) -> Effect:
        is_listing = arguments[:1] in (["list"], ["l"], ["config"], ["c"], ["devenv"], ["d"])
        if "--" in arguments:
            arguments = arguments[: arguments.index("--")]
        if is_listing or _TOX_OPTIONS_WITHOUT_TESTS.intersection(arguments):
            return Effect.NOTHING
        names = option_values(arguments, "-e", "-f", "-m")
        names += [word[2:] for word in arguments if re.match(r"-e\w", word)]
        chosen = ",".join(names) or self._variables.get("TOXENV", "")
        environments = (
            chosen.split(",") if chosen else ["py", *self._project.tox_default_environments(folder)]
        )

        effect = Effect.NOTHING
        for name in environments:
            script, is_own = self._project.tox_commands(folder, name)
            commands = self.read(script, folder)
            if is_own:
                effect |= _with_name(name, commands)
            else:
                effect |= _tests_unless_named_otherwise(name) | (commands & Effect.PUBLISHES)
        return effect

    def _nox(self, arguments: list[str], folder: Path) -> Effect:
        if {"-l", "--list", "--list-sessions", "--version", "--install-only"}.intersection(arguments):
            return Effect.NOTHING
        names = []
        is_name = False
        for word in " ".join(arguments).replace("=", " ").split():
            if word.startswith("-"):
                is_name = word in ("-s", "-e", "--session", "--sessions", "-t", "--tags")
            elif is_name:
                names.append(word)
        names = names or self._variables.get("NOXSESSION", "tests").split(",")

        effect = Effect.NOTHING
        sessions = self._project.nox_sessions(folder)
        for name in names:
            script = sessions.get(re.sub(r"(-[\d$].*|\(.*)", "", name).replace("-", "_"))
            if script:
                effect |= _with_name(name, self.read(script, folder))
            else:
                effect |= _tests_unless_named_otherwise(name)
        return effect

    def _task(self, tool: str, arguments: list[str], folder: Path) -> Effect:
        words = skip_options(arguments, ("-e", "--env"))
        is_run = words[:1] == ["run"]
        if is_run:
            words = skip_options(words[1:])
        while words and words[0].startswith("+"):  # Hatch's choice of matrix values.
            words = words[1:]
        if not words:
            return Effect.NOTHING
        script = self._project.task(folder, tool, words[0])
        if script:
            return _with_name(words[0], self.read(script, folder))
        effect = effect_of_name(words[0])
        if is_run:
            effect |= self._command([words[0].rpartition(":")[2], *words[1:]], folder)
        return effect

    def _enter(self, folder: Path, names: list[str]) -> Path:
        """Return the folder after `cd`, or the same folder if the work tree has no such one."""
        with suppress(OSError, ValueError):
            if names and (folder / names[0]).is_dir():
                return (folder / names[0]).resolve()
        return folder


def _with_name(name: str, effect: Effect) -> Effect:
    """Let the name of a script say what its unknown programs do."""
    if Effect.UNKNOWN in effect:
        return effect | effect_of_name(name)
    return effect


def _tests_unless_named_otherwise(name: str) -> Effect:
    effect = effect_of_name(name)
    return Effect.TESTS if effect == Effect.UNKNOWN else effect


def _is_shell_script(path: str, text: str) -> bool:
    return path.endswith((".sh", ".ps1")) or re.match(r"#!.*\b(ba|z|da)?sh\b", text) is not None


def _combine(effects: Iterable[Effect]) -> Effect:
    combined = Effect.NOTHING
    for effect in effects:
        combined |= effect
    return combined
