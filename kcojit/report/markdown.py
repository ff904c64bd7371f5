"""GitHub-flavoured Markdown in which other people's text stays text."""

import re
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import quote

from kcojit.terminal import printable
from kcojit.wording import and_more

MAX_COMMENT_BYTES = 60_000  # GitHub refuses 65,536 characters, and does not say how it counts them.
_MAX_NAME_LENGTH = 160
_MAX_URL_PATH = 600
# No mention, reference, emoji, link or markup can be spelled with these, within a line.
_PLAIN = re.compile(r"[A-Za-z](?:[A-Za-z0-9 ,;'()%+]|-(?!\d)|\.(?![A-Za-z]))*")


def code(text: str) -> str:
    """Return a code span, the one place where GitHub makes no link, mention, emoji or emphasis."""
    text = printable(text) or " "
    fence = "`" * (_longest_backticks(text) + 1)
    if text.strip() and {text[0], text[-1]} & {"`", " "}:
        text = f" {text} "  # Markdown removes one space from each end.
    return f"{fence}{text}{fence}"


def code_block(text: str, language: str) -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of Markdown cells. Pipes are escaped, since one splits a cell even in a code span."""
    lines = []
    for row in (header, ["---"] * len(header), *rows):
        cells = [cell.replace("|", r"\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def prose(text: str) -> str:
    """Return untrusted words as they are if they are harmless, or else in a code span."""
    if not text or _PLAIN.fullmatch(text):
        return text
    return code(text)


def name(text: str) -> str:
    """Return a path, a function or a test as a code span. A long one loses its start, not its end."""
    if len(text) > _MAX_NAME_LENGTH:
        text = "..." + text[-(_MAX_NAME_LENGTH - 3) :]
    return code(text)


def commit_link(repository_url: str, id: str) -> str:
    return f"[`{id[:7]}`]({repository_url}/commit/{id})"


def source_link(label: str, tree_url: str, path: str, anchor: str) -> str:
    """Link `label` to a file under `tree_url`, if the path can be there."""
    url = source_url(tree_url, path)
    return f"[{label}]({url}{anchor})" if url else label


def source_url(tree_url: str, path: str) -> str | None:
    """Return the address of a file under `tree_url`, or None if the path cannot be there."""
    address = quote(path, errors="replace")
    if len(address) > _MAX_URL_PATH or not {"", ".."}.isdisjoint(path.split("/")):
        return None
    return f"{tree_url}/{address}"


def folded(summary: str, content: str) -> str:
    """Return a collapsed section. `summary` is HTML, so it must hold none of a user's text."""
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def left_out(number: int) -> str:
    """Return the sentence 'And 3 more.', or an empty string if nothing is left out."""
    if number <= 0:
        return ""
    return f"{and_more(number).capitalize()}."


def within(max_bytes: int, render: Callable[[int], str], rows: int) -> str:
    """Return the first of `render(rows)`, `render(rows // 2)`, ... that fits, or else `render(0)`."""
    text = render(rows)
    while len(text.encode()) > max_bytes and rows > 0:
        rows //= 2
        text = render(rows)
    return text


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
