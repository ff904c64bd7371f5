"""Reading and rewriting the arguments of `go test`."""

import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

# The flags of `go test` without a value, and those with one.
_SWITCHES = """
    a artifacts asan benchmem buildvcs c cover failfast fullpath json linkshared modcacherw msan n race
    short trimpath v work x
"""
_OPTIONS = """
    C asmflags bench benchtime blockprofile blockprofilerate buildmode compiler count covermode coverpkg
    coverprofile cpu cpuprofile exec fuzz fuzzminimizetime fuzztime gccgoflags gcflags installsuffix ldflags
    list memprofile memprofilerate mod modfile mutexprofile mutexprofilefraction o outputdir overlay p
    parallel pgo pkgdir run shuffle skip tags timeout toolexec trace vet
"""

COVERAGE_FLAGS = ("cover", "covermode", "coverpkg", "coverprofile")
PROFILE_FLAGS = ("blockprofile", "cpuprofile", "memprofile", "mutexprofile", "trace")


class Flag(NamedTuple):
    name: str
    value: str
    words: Sequence[str]


class Arguments(NamedTuple):
    flags: Sequence[Flag]
    packages: Sequence[str]
    rest: Sequence[str]  # What the go command passes on to the tests unread.

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        """Split the words after `go test` as the go command does."""
        flags: list[Flag] = []
        packages: list[str] = []
        left = list(words)
        takes_packages = True
        while left and left[0] not in ("-args", "--args", "--"):
            if left[0].startswith("-"):
                flag = _take_flag(left)
                flags.append(flag)
                takes_packages = takes_packages and not packages and _is_known(flag.name)
            elif takes_packages:
                packages.append(left.pop(0))
            else:
                break
        return cls(flags, packages, left)

    def value(self, name: str) -> str:
        """Return the flag's last value, or an empty string if it is absent or switched off."""
        for flag in reversed(self.flags):
            if flag.name == name:
                is_off = name in _SWITCHES.split() and flag.value.lower() in ("0", "f", "false")
                return "" if is_off else flag.value
        return ""

    def has_any(self, names: Collection[str]) -> bool:
        return any(map(self.value, names))

    def without(self, *names: str) -> Self:
        return self._replace(flags=[flag for flag in self.flags if flag.name not in names])

    def adding(self, *words: str) -> Self:
        """Return these arguments with the given flags, in place of any with the same names."""
        added = self.parse(words).flags
        kept = self.without(*(flag.name for flag in added)).flags
        return self._replace(flags=[*added, *kept])

    def with_defaults(self, goflags: str) -> Self:
        """Return these arguments after those of the variable GOFLAGS."""
        return self._replace(flags=[*parse_goflags(goflags).flags, *self.flags])

    def words(self) -> list[str]:
        # The go command takes no packages after a flag that it does not know.
        words = list(self.packages)
        for flag in self.flags:
            words += flag.words
        return [*words, *self.rest]


def parse_goflags(text: str) -> Arguments:
    try:
        return Arguments.parse(shlex.split(text))
    except ValueError:  # Go takes a quote inside a word as it is.
        return Arguments.parse(text.split())


def split_command(words: Sequence[str]) -> tuple[str, list[str]]:
    """Return the folder that `-C` names, and the go command's other words. The flag comes first or second."""
    for place in (0, 1):
        left = list(words[place:])
        if left and left[0].partition("=")[0] in ("-C", "--C"):
            return _take_flag(left).value, [*words[:place], *left]
    return ".", list(words)


def _take_flag(left: list[str]) -> Flag:
    word = left.pop(0)
    name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
    if equals:
        return Flag(name, value, [word])
    if name in _SWITCHES.split() or not left or (not _is_known(name) and left[0].startswith("-")):
        return Flag(name, "true", [word])
    value = left.pop(0)
    return Flag(name, value, [word, value])


def _is_known(name: str) -> bool:
    return name in _SWITCHES.split() or name in _OPTIONS.split()
