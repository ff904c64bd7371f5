"""Finding covered lines that cannot be code, as when the numbers are those of a compiled or older file."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from kcojit.traces.importers.sources import Sources
from kcojit.traces.recorder.project import functions_in
from kcojit.traces.recorder.safe_names import is_source

# From this many wrong lines, and this share of a file's covered lines, the others are not trusted either.
MIN_WRONG_LINES = 2
MIN_WRONG_SHARE = 0.1

_COMMENT_TOKEN = re.compile(r"Token\.Comment(?!\.Preproc)")
_MAYBE_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|^[ \t]*(?://|#|--|;|%|!)", re.S | re.M)


@dataclass
class LineCheck:
    kept: dict[str, set[int]] = field(default_factory=dict)
    past_end: list[str] = field(default_factory=list)  # Files that lost lines past their end.
    not_code: list[str] = field(default_factory=list)  # Files that lost comments and blank lines.
    misnumbered: list[str] = field(default_factory=list)  # Files that were left out whole.


def check_lines(covered: dict[str, set[int]], run_as_python: set[str], sources: Sources) -> LineCheck:
    """`covered` has the lines that any test ran. A file that cannot be read keeps them all."""
    check = LineCheck()
    for path, lines in sorted(covered.items()):
        content = sources.read(path)
        if content is None:
            check.kept[path] = lines
            continue
        rows = [row.decode(errors="replace") for row in content.splitlines()]
        past_end = {line for line in lines if line > len(rows)}
        comments = _lines_without_code(path, rows, lines - past_end)
        kept = lines - past_end - comments
        # Tools credit a module's own code to line 1, whatever is there.
        past_end.discard(1)
        wrong = past_end | (_isolated(comments, lines) - {1})

        is_python = PurePosixPath(path).suffix in (".py", ".pyw", "")
        is_template = path in run_as_python and not is_python and not functions_in(content)
        has_many_wrong = len(wrong) >= max(MIN_WRONG_LINES, MIN_WRONG_SHARE * len(lines))
        if is_template or has_many_wrong or (past_end and not is_source(path)):
            check.misnumbered.append(path)
            continue
        check.kept[path] = kept
        if past_end:
            check.past_end.append(path)
        if (lines & comments) - {1}:
            check.not_code.append(path)
    return check


def _lines_without_code(path: str, rows: list[str], covered: set[int]) -> set[int]:
    """Return the file's blank lines and comments, or nothing if no covered line can be one."""
    text = "\n".join(rows) + "\n"
    blank = {number for number, row in enumerate(rows, 1) if not row.strip()}
    if covered.isdisjoint(blank) and covered.isdisjoint(_possible_comments(text)):
        return set()  # Lexing is slow, and most files end here.
    try:
        lexer = get_lexer_for_filename(path, text, stripnl=False)
    except ClassNotFound:
        return blank

    without_code = set(range(1, len(rows) + 1))
    line = 1
    for token, value in lexer.get_tokens(text):
        is_code = not _COMMENT_TOKEN.match(str(token))
        for offset, piece in enumerate(value.split("\n")):
            if is_code and piece.strip():
                without_code.discard(line + offset)
        line += value.count("\n")
    return without_code


def _possible_comments(text: str) -> set[int]:
    lines: set[int] = set()
    line = 1
    position = 0
    for match in _MAYBE_COMMENT.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        lines.update(range(line, line + match[0].count("\n") + 1))
    return lines


def _isolated(comments: set[int], covered: set[int]) -> set[int]:
    """Return the covered comments that are not part of a covered block.

    V8 reports whole blocks with their comments, which is no sign of wrong numbers.
    """
    isolated: set[int] = set()
    for first in comments:
        if first - 1 in comments:
            continue
        last = first
        while last + 1 in comments:
            last += 1
        run = set(range(first, last + 1))
        if not run <= covered or covered.isdisjoint((first - 1, last + 1)):
            isolated |= run & covered
    return isolated
