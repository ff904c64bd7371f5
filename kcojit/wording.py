"""Small pieces of English, and the lengths of time that they name."""

from collections.abc import Sequence

DAY = 86_400
YEAR = 365 * DAY


def count(number: float, noun: str, plural: str | None = None) -> str:
    """'1 file', '1,200 files'."""
    whole = round(number)
    return f"{whole:,} {noun if whole == 1 else plural or noun + 's'}"


def duration(days: float) -> str:
    """'3 hours', '12 days', '2 years': one unit, as a person would say it."""
    for unit, length in (("year", 365.25), ("month", 30.44), ("day", 1), ("hour", 1 / 24)):
        if days >= 2 * length:
            return count(days / length, unit)
    minutes = days * 24 * 60
    return count(minutes, "minute") if minutes >= 1 else "moments"


def percent(probability: float) -> str:
    """A whole percentage that never rounds a doubt into a certainty."""
    if 0 < probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 else f"{probability:.0%}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def and_more(hidden: int) -> str:
    """Return 'and 3 more', or an empty string if nothing is hidden."""
    return f"and {hidden:,} more" if hidden > 0 else ""


def first_few(items: Sequence[str], limit: int, *, total: int | None = None) -> list[str]:
    """Return up to `limit` items, then 'and 3 more'. `total` also counts items that were not given."""
    shown = list(items[:limit])
    rest = and_more((len(items) if total is None else total) - len(shown))
    return [*shown, rest] if rest else shown


def name_few(items: Sequence[str], limit: int) -> str:
    """Return 'a, b, c and 3 more'."""
    return f"{', '.join(items[:limit])} {and_more(len(items) - limit)}".rstrip()
