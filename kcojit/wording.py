"""Small pieces of English, and the lengths of time that they name."""

from collections.abc import Sequence

DAY = 86_400
YEAR = 365 * DAY


def count(number: float, noun: str, plural: str | None = None) -> str:
    """Return '1 file' or '1,200 files'."""
    whole = round(number)
    if whole == 1:
        return f"1 {noun}"
    return f"{whole:,} {plural or noun + 's'}"


def duration(days: float) -> str:
    """Return a length of time in one unit, such as '3 hours' or '2 years'."""
    for unit, length in (("year", 365.25), ("month", 30.44), ("day", 1), ("hour", 1 / 24)):
        if days >= 2 * length:
            return count(days / length, unit)
    minutes = days * 24 * 60
    if minutes < 1:
        return "moments"
    return count(minutes, "minute")


def percent(probability: float) -> str:
    """Return a whole percentage. Only 0 and 1 give '0%' and '100%'."""
    if 0 < probability < 0.005:
        return "<1%"
    if 0.995 <= probability < 1:
        return ">99%"
    return f"{probability:.0%}"


def line_range(first: int, last: int) -> str:
    """Return '12-15', or '12' for one line."""
    if first == last:
        return str(first)
    return f"{first}-{last}"


def shorten(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return text[: length - 3] + "..."


def and_more(hidden: int) -> str:
    """Return 'and 3 more', or an empty string if nothing is hidden."""
    return f"and {hidden:,} more" if hidden > 0 else ""


def first_few(items: Sequence[str], limit: int, *, total: int | None = None) -> list[str]:
    """Return up to `limit` items, then 'and 3 more'. `total` also counts items that were not given."""
    if total is None:
        total = len(items)
    shown = list(items[:limit])
    if total > len(shown):
        shown.append(and_more(total - len(shown)))
    return shown


def name_few(items: Sequence[str], limit: int) -> str:
    """Return 'a, b, c and 3 more'."""
    return f"{', '.join(items[:limit])} {and_more(len(items) - limit)}".rstrip()
