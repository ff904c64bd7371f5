"""A few marked lines in somebody else's file, which come out again without a trace."""

import re
from pathlib import Path

from kcojit.files import write_through
from kcojit.push.files import content_of

_BLOCK = re.compile(rb"^# kcojit: begin\r?\n.*?^# kcojit: end\r?\n", re.MULTILINE | re.DOTALL)
# The preamble of husky 5 to 8 runs the script a second time, so whatever precedes it would run twice.
# That of husky 4, which is in no '_' folder, never returns, so whatever follows it would not run at all.
_PREAMBLE = re.compile(rb"(?s:.*?)^\. .*/_/husky\.sh.*\n|#!.*\n|", re.MULTILINE)


def has_block(content: bytes) -> bool:
    return bool(_BLOCK.search(content))


def without_block(content: bytes) -> bytes:
    return _BLOCK.sub(b"", content)


def with_block(content: bytes, lines: str) -> bytes:
    """`content` with `lines` as near its top as they can be, in place of any earlier block."""
    block = f"# kcojit: begin\n{lines}\n# kcojit: end\n".encode(errors="surrogateescape")
    return _PREAMBLE.sub(lambda preamble: preamble[0] + block, without_block(content), count=1)


def add_block(path: Path, lines: str, *, mode_if_new: int = 0o666) -> None:
    content = with_block(content_of(path), lines)
    if content != content_of(path):
        write_through(path, content, mode_if_new=mode_if_new)


def remove_block(path: Path, *, keep_empty: bool = False) -> None:
    content = content_of(path)
    if not has_block(content):
        return
    rest = without_block(content)
    if rest or keep_empty:
        write_through(path, rest)
    else:
        path.unlink()
