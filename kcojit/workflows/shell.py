"""Splitting a shell script into its commands. It never runs anything, and accepts any text."""

import re
from collections.abc import Collection, Iterator, Mapping

_TOKEN = re.compile(
    r"""
      (?P<space> [ \t\r]+ | [\\`]\r?\n | \#[^\n]* )
    | (?P<heredoc> <<-?[ \t]*['"\\]?(?P<delimiter>\w+)['"]? )
    | (?P<redirection> (?:\d*|&)[<>]+&?[ \t]*(?:"[^"]*"|[^\s;|&()<>]*) )
    | (?P<separator> [\n;|&()] )
    | (?P<word> (?: '[^']*' | "(?:\\.|[^"\\])*" | \$\((?:[^()]|\([^()]*\))*\) | `[^`\n]*`
                  | \\[^\r\n] | [^\s;|&()<>\\] )+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
_SUBSTITUTION = re.compile(r"""'[^']*'|\$\(((?:[^()]|\([^()]*\))*)\)|`([^`]*)`""")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}")
_KEYWORDS = frozenset(
    {"!", "{", "}", "do", "done", "elif", "else", "esac", "fi", "if", "then", "until", "while"}
)


def split_commands(script: str) -> Iterator[list[str]]:
    """Yield the words of each simple command, without quotes, redirections, comments and keywords."""
    words: list[str] = []
    delimiters = []
    script += "\n"
    position = 0
    while token := _TOKEN.search(script, position):
        position = token.end()
        if token["heredoc"]:
            delimiters.append(token["delimiter"])
        elif token["word"]:
            for substitution in _SUBSTITUTION.finditer(token["word"]):
                inner = substitution[1] or substitution[2]
                if inner:
                    yield from split_commands(inner)
            if words or token["word"] not in _KEYWORDS:
                words.append(_QUOTED.sub(r"\1\2", token["word"]))
        elif token["separator"]:
            if words:
                yield words
            words = []
            while delimiters and token["separator"] == "\n":
                end = re.compile(rf"^\s*{delimiters.pop(0)}\s*?$", re.MULTILINE).search(script, position)
                position = end.end() if end else position


def expand_variables(words: list[str], variables: Mapping[str, str]) -> list[str]:
    """Replace the variables whose values are known, and split those values into words."""

    def value_of(variable: re.Match[str]) -> str:
        return variables.get(variable[1] or variable[2], variable[3] or variable[0])

    result = []
    for word in words:
        expanded = _VARIABLE.sub(value_of, word)
        if _VARIABLE.fullmatch(word):
            result += expanded.split()
        else:
            result.append(expanded)
    return result


def skip_options(words: list[str], with_value: Collection[str] = ()) -> list[str]:
    """Return the words from the first one that is neither an option nor the value of one."""
    index = 0
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in with_value else 1
    return words[index:]


def operands(words: list[str], with_value: Collection[str] = ()) -> list[str]:
    """Return all words that are neither an option nor the value of one."""
    found = []
    while words := skip_options(words, with_value):
        found.append(words[0])
        words = words[1:]
    return found


def option_values(words: list[str], *names: str) -> list[str]:
    """Return the values of an option, given as `--name VALUE` or as `--name=VALUE`."""
    values = []
    for index, word in enumerate(words):
        name, has_value, value = word.partition("=")
        if name in names and has_value:
            values.append(value)
        elif name in names:
            values += words[index + 1 : index + 2]
    return values
