"""Cutting up what git prints."""

from collections.abc import Iterator


def as_text(raw: bytes) -> str:
    """Words that git stored, which need not be UTF-8."""
    return raw.decode(errors="replace")


def split_blocks(blocks: Iterator[bytes], separator: bytes) -> Iterator[bytes]:
    """As `b"".join(blocks).split(separator)`, without holding it all."""
    pending = bytearray()
    for block in blocks:
        searched = max(len(pending) - len(separator), 0)
        pending += block
        if (end := pending.rfind(separator, searched)) >= 0:
            yield from bytes(pending[:end]).split(separator)
            del pending[: end + len(separator)]
    yield bytes(pending)


def complaint(stderr: bytes) -> str:
    """The one line that tells why git failed."""
    lines = as_text(stderr).strip().splitlines() or ["no reason given"]
    telling = next((line for line in lines if line.startswith(("fatal:", "error:", " ! "))), lines[0])
    return " ".join(telling.removeprefix("fatal:").removeprefix("error:").split()).rstrip(".")
