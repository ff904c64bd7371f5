"""Reading the targets of a Makefile without running make. All branches of a conditional count."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

MAX_EXPANSIONS = 8
MAX_EXPANDED_LENGTH = 100_000

_ASSIGNMENT = re.compile(r"\s*(?:(?:export|override)\s+)*([\w.-]+)\s*([:?+!]*)=\s*(.*)")
_INCLUDE = re.compile(r"[-s]?include\s+(.*)")
_DEFINE = re.compile(r"define\s+([\w.-]+)")
_RULE = re.compile(r"([^\t:=#][^:=#]*)::?([^;#]*)(?:;(.*))?")
_REFERENCE = re.compile(r"(?<!\$)\$[({](?:call\s+)?([\w.-]+)(?:,[^()]*)?[)}]")


class Makefile:
    def __init__(self, text: str, read_file: Callable[[str], str], overrides: Mapping[str, str]) -> None:
        self._variables = {"MAKE": "make"}
        self._overrides = overrides
        self._prerequisites: dict[str, list[str]] = defaultdict(list)
        self._recipes: dict[str, list[str]] = defaultdict(list)
        self._read_file = read_file
        self._included: set[str] = set()
        self._read(text)

    @property
    def default_target(self) -> str:
        targets = [target for target in self._prerequisites if not target.startswith((".", "%"))]
        return self._variables.get(".DEFAULT_GOAL") or next(iter(targets), "")

    def has_target(self, target: str) -> bool:
        return target in self._prerequisites

    def prerequisites(self, target: str) -> list[str]:
        return self._prerequisites[target]

    def recipe(self, target: str) -> list[str]:
        """Return the scripts of a target. Each runs in a shell of its own."""
        scripts = []
        for line in self._recipes[target]:
            script = re.sub(r"^[ \t@+-]+", "", self._expand(line), flags=re.MULTILINE)
            scripts.append(script.replace("$$", "$"))
        return scripts

    def _read(self, text: str) -> None:
        targets: list[str] = []
        lines = iter(re.sub(r"\\\r?\n\s*", " ", text).splitlines())
        for line in lines:
            if line.startswith("\t") and targets:
                for target in targets:
                    self._recipes[target].append(line)
            elif define := _DEFINE.match(line):
                self._variables[define[1]] = "\n".join(_until_endef(lines))
            elif assignment := _ASSIGNMENT.match(line):
                self._assign(*assignment.groups())
            elif include := _INCLUDE.match(line):
                for name in self._expand(include[1]).split():
                    if name not in self._included:
                        self._included.add(name)
                        self._read(self._read_file(name))
            elif rule := _RULE.match(line):
                targets = self._expand(rule[1]).split()
                for target in targets:
                    self._prerequisites[target] += self._expand(rule[2]).split()
                    self._recipes[target].append(rule[3] or "")

    def _assign(self, name: str, operator: str, value: str) -> None:
        value = value.partition(" #")[0].strip()
        if operator == "+":
            value = f"{self._variables.get(name, '')} {value}"
        # A program that is looked up, as in `$(shell which go)`, is still that program.
        self._variables[name] = re.sub(r"\$\(shell (?:which|command -v) ([\w.-]+)[^()]*\)", r"\1", value)

    def _expand(self, text: str) -> str:
        def value_of(reference: re.Match[str]) -> str:
            return self._overrides.get(reference[1], self._variables.get(reference[1], ""))

        for _ in range(MAX_EXPANSIONS):
            text = _REFERENCE.sub(value_of, text)[:MAX_EXPANDED_LENGTH]
        return text


def _until_endef(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if line.strip() == "endef":
            return
        yield line
