"""GitHub-flavoured Markdown in which other people's text stays text."""

import re
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import quote

from kcojit.terminal import printable
from kcojit.wording import shorten


def code(text: str) -> str:
    """A code span, the one place where GitHub makes no link, mention, emoji or emphasis."""
    text = printable(text) or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.strip() and {text[0], text[-1]} & {"`", " "} else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are Markdown. Their pipes are escaped here, since one splits a cell even in a code span."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


MAX_COMMENT_BYTES = 60_000  # GitHub refuses 65,536 characters, and does not say how it counts them.
_NAME_LENGTH = 160
_MAX_URL_PATH = 600
# No mention, reference, emoji, link or markup can be spelled with these, within a line.
_PLAIN = re.compile(r"[A-Za-z](?:[A-Za-z0-9 ,;'()%+]|-(?!\d)|\.(?![A-Za-z]))*")


def prose(text: str) -> str:
    """Words that a stranger may have written: as they are if harmless, else in a code span."""
    return text if not text or _PLAIN.fullmatch(text) else code(text)


def name(text: str) -> str:
    """A path, a function or a test. The end of a long one tells more than its start."""
    return code(shorten(text[::-1], _NAME_LENGTH)[::-1])


def commit_link(repository_url: str, id: str) -> str:
    return f"[`{id[:7]}`]({repository_url}/commit/{id})"


def source_link(label: str, tree_url: str, path: str, anchor: str) -> str:
    """`label`, linked to a file under `tree_url` if the path can lie there."""
    address = quote(path, errors="replace")
    if len(address) > _MAX_URL_PATH or not {"", ".."}.isdisjoint(path.split("/")):
        return label
    return f"[{label}]({tree_url}/{address}{anchor})"


def folded(summary: str, content: str) -> str:
    """`summary` is HTML, so it must hold none of a user's text."""
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def within(max_bytes: int, render: Callable[[int], str], rows: int) -> str:
    """The fullest of `render(rows)`, `render(rows // 2)`, ... that fits. One row always does."""
    while len((text := render(rows)).encode()) > max_bytes and rows > 1:
        rows //= 2
    return text
