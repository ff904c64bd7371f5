"""The rule that keeps values, and so secrets, out of test ids. Every runner and importer uses it.

Parameters become an ordinal: `test_add[0]`. Any other part of a name is kept only if it occurs in the
project's source code. A name that does not is cut back to its longest prefix that does, and numbered:
`test_login*[0]`. The star says that the prefix is not the name of a test, so it cannot be run.

    names = SafeNames(Source((read(path) for path in paths if is_source(path)), paths))
    names.child("tests/test_cart.py", "test_add[1-2]", has_parameters=True)  # tests/test_cart.py::test_add[0]

`paths` are the files that git tracks or would add. This module reads no file itself.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable

MAX_NAME_LENGTH = 500

# Only code counts. Reports, logs, settings and data may hold the very secret that is in a name.
_SOURCE_FILE = re.compile(
    r"""
    \.( py|pyi|pyx|[cm]?[jt]sx?|vue|svelte|coffee|go|rs|zig|nim|d|swift|dart|rb|cr|php|pl|pm|t|lua|r|jl
      | java|kts?|scala|groovy|clj[cs]?|cs|fs|vb|c|cc|cpp|cxx|cu|h|hh|hpp|hxx|m|mm|f|f90|sol
      | exs?|erl|hs|ml|elm|sh|bash|bats|ps1|feature|robot|cmake|bzl|bazel
    )$
    | (^|/)(go\.mod|CMakeLists\.txt|meson\.build|Makefile(\.am)?|BUILD)$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NOT_SOURCE = re.compile(
    r"""
    (^|/)\.env[^/]*$
    | (^|/)(node_modules|site-packages|htmlcov|(lcov|playwright|allure|mochawesome)-report)/
    """,
    re.VERBOSE,
)

_WORD = re.compile(r"\w+")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")
_STRINGS = [re.compile(rf"(?<!\\){q}(?=((?:[^{q}\\\n]|\\.){{1,{MAX_NAME_LENGTH}}}){q})") for q in "\"'`"]
# Runners turn spaces into underscores, and source code escapes quotes.
_IGNORED = str.maketrans("'`", '""', " \t\r\n_\\")

_PARAMETERS = re.compile(r"([\w.]+)(?:\[.*\]|\(.+\)|\(.*\)\[.*\])", re.DOTALL)
# What runners put between packages, classes, suites and titles.
_SEPARATOR = re.compile(r"\s+[>\u203a\u00bb/]\s+|\s+|::|[./$+\\]|(?=#\w)")
_QUALIFIERS = ("::", ".", "$", "+", "\\")


def is_source(path: str) -> bool:
    """Return whether the file at this path, written with forward slashes, is source code."""
    return bool(_SOURCE_FILE.search(path)) and not _NOT_SOURCE.search(path)


class Source:
    """The text of a project's source files, and their paths.

    `texts` is consumed only as far as needed, so pass a generator that yields the test files first.
    """

    def __init__(self, texts: Iterable[str], paths: Iterable[str] = ()) -> None:
        self._unread = iter(texts)
        self._texts: list[str] = []
        self._words: set[str] = set()
        self._strings: list[str] | None = None
        self._files_by_word: dict[str, set[int]] | None = None
        self._normalized: dict[int, str] = {}
        self._answers: dict[str, bool] = {}
        # Reports and logs may be named after a test, so only the paths of source files count.
        code_paths = filter(is_source, paths)
        self._add("\n".join('"' + path.replace("/", '"/"') + '" ' + path for path in code_paths))

    def has_word(self, word: str) -> bool:
        """Return whether this is a whole word of the source."""
        while word not in self._words:
            if not self._read_next():
                return False
        return True

    def has_string(self, text: str) -> bool:
        """Return whether this is a whole string literal of the source, or the name of a file or folder."""
        wanted = text.translate(_IGNORED)
        return bool(wanted) and self._first_string_from(wanted) == wanted

    def starts_string(self, text: str) -> bool:
        """Return whether a string literal of the source starts with this."""
        wanted = text.translate(_IGNORED)
        return bool(wanted) and self._first_string_from(wanted).startswith(wanted)

    def occurs(self, text: str) -> bool:
        """Return whether the text occurs anywhere in the source."""
        if text not in self._answers:
            wanted = text.translate(_IGNORED)
            files = self._files_with(_LETTERS_AND_DIGITS.findall(text))
            self._answers[text] = any(wanted in self._normalize(file) for file in files)
        return self._answers[text]

    def _first_string_from(self, start: str) -> str:
        """Return the first string literal that does not sort before `start`."""
        if self._strings is None:
            found: set[str] = set()
            for source in self._all_texts():
                for pattern in _STRINGS:
                    found.update(pattern.findall(source))
            self._strings = sorted(string.translate(_IGNORED) for string in found)
        index = bisect_left(self._strings, start)
        return self._strings[index] if index < len(self._strings) else ""

    def _files_with(self, words: list[str]) -> set[int]:
        if self._files_by_word is None:
            self._files_by_word = {}
            for file, source in enumerate(self._all_texts()):
                for word in set(_LETTERS_AND_DIGITS.findall(source)):
                    self._files_by_word.setdefault(word, set()).add(file)
        if not words:
            return set()
        files = sorted((self._files_by_word.get(word, set()) for word in words), key=len)
        return files[0].intersection(*files[1:])

    def _normalize(self, file: int) -> str:
        if file not in self._normalized:
            self._normalized[file] = self._texts[file].translate(_IGNORED)
        return self._normalized[file]

    def _all_texts(self) -> list[str]:
        while self._read_next():
            pass
        return self._texts

    def _read_next(self) -> bool:
        text = next(self._unread, None)
        if text is not None:
            self._add(text)
        return text is not None

    def _add(self, text: str) -> None:
        self._texts.append(text)
        self._words.update(_WORD.findall(text))


class SafeNames:
    """Gives each test, class and suite an id of its own. Ordinals follow the order of the calls."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._ids: dict[Hashable, str] = {}
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def child(self, parent: str, name: str, *, has_parameters: bool = False, key: Hashable = None) -> str:
        """Return the id `parent::name`, with the name made safe. `parent` is a safe id, a path, or empty.

        Set `has_parameters` if the runner says that the name has them, from its first `[` on. The same
        arguments always give the same id, so pass a `key` to tell apart tests that have the same name.
        """
        identity = (parent, name, key)
        if identity not in self._ids:
            self._ids[identity] = self._new_id(parent, name, has_parameters)
        return self._ids[identity]

    def _new_id(self, parent: str, name: str, has_parameters: bool) -> str:
        if has_parameters:
            name = name.partition("[")[0]
        else:
            match = _PARAMETERS.fullmatch(name)
            if match and not self._source.has_string(name):
                name = match[1]
                has_parameters = True

        safe = safe_prefix(name, self._source)
        is_cut = safe != name or not name
        stem = f"{parent}::{safe}" if parent else safe
        if is_cut:
            stem += "*"

        count = self._counts.get(stem, 0)
        id = f"{stem}[{count}]" if has_parameters or is_cut or count else stem
        while id in self._taken:
            count += 1
            id = f"{stem}[{count}]"
        self._counts[stem] = count + 1
        self._taken.add(id)
        return id


def safe_prefix(name: str, source: Source) -> str:
    """Return the name if it comes from the source, and otherwise its longest prefix that does."""
    # JUnit 5 writes a method's name with empty parentheses.
    text = name.removesuffix("()")
    if _WORD.fullmatch(text) and source.has_word(text):
        return name
    length = _safe_length(text[:MAX_NAME_LENGTH], source)
    if length == len(text):
        return name
    return name[:length].rstrip(" _")


def _safe_length(name: str, source: Source) -> int:
    """Follow the parts that a runner joined into this name, for as long as each comes from the source."""
    separators = list(_SEPARATOR.finditer(name))
    ends = [*(separator.start() for separator in separators), len(name)]
    starts = [(0, "")]
    starts.extend((separator.end(), separator[0]) for separator in separators)

    reached = {0}  # Indexes into `starts`: everything before such a start is safe.
    length = 0
    for first, (start, separator) in enumerate(starts):
        if first not in reached:
            continue
        for last in range(first, len(ends)):
            if _is_part(name[start : ends[last]], name[:start], separator, source):
                reached.add(last + 1)
                length = max(length, ends[last])
    if length == len(name):
        return length

    # What is left may start with the fixed words of a template, as in "adds %i to %i".
    for first in reached:
        start, separator = starts[first]
        if separator in _QUALIFIERS:
            continue
        more = _longest(name[start:], source.starts_string)
        if more:
            length = max(length, start + more)
    return _longest(name, source.occurs, at_least=length)


def _is_part(part: str, before: str, separator: str, source: Source) -> bool:
    """Return whether this is a whole title or identifier. Single words of the source do not add up to one."""
    if not part:
        return not before and not separator
    is_qualified = " " not in before and (separator == "/" or "/" not in before)
    if is_qualified and _IDENTIFIER.fullmatch(part) and source.has_word(part):
        return True
    if not before and "/" in part and " " not in part and source.occurs(part):
        return True  # A path, or a Go module.
    if separator == ".":
        return source.has_string(separator + part)
    return separator not in _QUALIFIERS and source.has_string(part)


def _longest(text: str, is_safe: Callable[[str], bool], at_least: int = 0) -> int:
    """Return the length of the longest safe run of whole words at the start of the text."""
    length = at_least
    for word in _LETTERS_AND_DIGITS.finditer(text, at_least):
        if not is_safe(text[: word.end()]):
            return length
        length = word.end()
    return len(text) if is_safe(text) else length
