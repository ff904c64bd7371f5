"""The paths that a test command names, where it may write reports. This imports only the standard library."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

MAX_SCRIPT_BYTES = 256 * 1024

_CONFIG_FILES = (
    ".coveragerc",
    ".pytest.ini",
    "Makefile",
    "conftest.py",
    "noxfile.py",
    "package.json",
    "pyproject.toml",
    "pytest.ini",
    "pytest.toml",
    "setup.cfg",
    "tox.ini",
)
_SCRIPT_SUFFIXES = ("", ".bash", ".cfg", ".cmd", ".ini", ".ps1", ".py", ".sh", ".toml")
_ABOUT_REPORTS = re.compile(
    r"addopts|allure|cache_dir|cov|data_file|html|junit|log.file|output|report|result|snapshot", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$env:(\w+)|\$[{(]?(\w+)(?::?-[^}\s]*(?=}))?[})]?|%(\w+)%|\{env:(\w+)[^}]*}")
_ASSIGNMENT = re.compile(r"""(?:^|[\s;])(\w+)=("[^"]*"|'[^']*'|[^\s;]*)""")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"';|&<>()])+""")
# A colon ends a prefix, as in `xml:out.xml`, unless it follows a drive's letter.
_SEPARATOR = re.compile(r"[=,]|(?<!\b[A-Za-z]):")
# Each run names such a file anew, as in `out/run-$RANDOM.xml`, so its folder stands for it.
_VARYING_NAME = re.compile(r"([^$`%{]*[/\\])(?:[^/\\]*[$`%{]|\.coverage)")
_DEVICES = ("/dev/", "/proc/", "/sys/", "//", "\\\\")
_SYSTEM_PATH = re.compile(
    r"(/private)?/(home|media|mnt|opt|srv|tmp|usr|usr/local|var|var/tmp"
    r"|(bin|dev|etc|lib|lib64|proc|run|sbin|sys|usr/(local/)?(bin|include|lib|sbin|share)|var/(lib|log))(/.*)?)"
)


def named_paths(script: str, folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """The paths in `script`, which runs in `folder`, and in the report settings that it will read.

    Any word may be a path, so most of these never exist. Folders that other programs share are left out.
    """
    paths = set(_paths_in(script, folder, environment))

    settings = []
    for name, value in environment.items():
        if _ABOUT_REPORTS.search(name):
            settings += [value, f'"{value}"']
    for file in paths | {folder / name for name in _CONFIG_FILES}:
        settings += _report_settings(file)
    paths.update(_paths_in("\n".join(settings), folder, environment))

    watched = set()
    for path in paths:
        with suppress(OSError):
            while not path.parent.exists() and path.parent != path:  # The run may create these folders too.
                path = path.parent
            if not _is_shared(path, folder):
                watched.add(path)
    return sorted(watched)


def _paths_in(script: str, folder: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    variables = {name: value for name, value in environment.items() if not _is_search_path(name, value)}
    variables["PWD"] = str(folder)

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda match: variables.get(match[match.lastindex or 0], match[0]), text)

    for line in script.splitlines():
        for name, value in _ASSIGNMENT.findall(line):
            variables[name] = expand(value.strip("\"'"))
        previous = ""
        for word in _WORD.findall(expand(line)):
            for text in _candidates(word):
                with suppress(OSError, RuntimeError, ValueError):  # It cannot be a path.
                    path = (folder / Path(text).expanduser()).resolve()
                    if previous in ("cd", "pushd") and path.is_dir():
                        folder = path
                    yield path
            previous = word


def _candidates(word: str) -> Iterator[str]:
    """A quoted word may be one path with spaces, or a command of its own."""
    unquoted = re.sub("[\"']", "", word)
    for text in {unquoted, *unquoted.split(), *re.split("[\"']", word)}:
        for part in _SEPARATOR.split(text):
            if part and not part.startswith(_DEVICES):
                yield part
                if varying := _VARYING_NAME.match(part):
                    yield varying[1]


def _report_settings(file: Path) -> list[str]:
    try:
        if file.suffix not in _SCRIPT_SUFFIXES and file.name not in _CONFIG_FILES:
            return []
        if not file.is_file() or file.stat().st_size > MAX_SCRIPT_BYTES:
            return []
        lines = file.read_text(encoding="utf-8").splitlines()
    except (OSError, UnicodeDecodeError):
        return []
    return [line for line in lines if _ABOUT_REPORTS.search(line)]


def _is_search_path(name: str, value: str) -> bool:
    return name.endswith("PATH") and os.pathsep in value


def _is_shared(path: Path, folder: Path) -> bool:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises for a user without one.)
    for shared in (folder.parent, home, home / ".cache", Path(tempfile.gettempdir())):
        if shared.resolve().is_relative_to(path):
            return True
    return bool(_SYSTEM_PATH.fullmatch(path.as_posix()))
