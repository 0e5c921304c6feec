"""Reads the numbers and times that people and spreadsheets write in a cell."""

import re
import unicodedata
from datetime import UTC, datetime
from typing import Any

from evaluator.common.errors import InputError

_UNKNOWN = frozenset(
    {"n/a", "n.a.", "na", "#n/a", "<na>", "nan", "nat", "null", "none", "nil", "unknown", "\\n"}
    | {"-", "--", "–", "—", "?"}
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?P<mark>[,. '’])\d{3}(?:(?P=mark)\d{3})*")
_GROUPED_DECIMAL = re.compile(rf"({_THOUSANDS.pattern})(?!(?P=mark))[.,](\d+)")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_YEAR = re.compile(r"(?<!\d)(?:19|2\d)\d\d(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_OFFSET_AFTER_ZONE = re.compile(r"\b(?:UTC|GMT) ?(?=[+-]\d)")
_ZONE_REMARK = re.compile(r"(?<=\d) \([^()]*\)$")
_SOME_DAY, _ANOTHER_DAY = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC)
_EXAMPLE = "write it as 2025-03-31 14:05"


def is_unknown(cell: str) -> bool:
    """Whether the cell says that there is no value, as `n/a` does."""
    return cell.strip().lower() in _UNKNOWN


def plain_number(column: str, cell: str, *, unit: str = "", is_count: bool = False) -> str | None:
    """Normalise a number written in any locale. `unit` is a regex for its prefix or suffix.

    >>> plain_number("cost", "$1,234.50", unit=r"\\$"), plain_number("cost", "n/a")
    ('1234.50', None)
    """
    text = unicodedata.normalize("NFKC", cell).strip()
    if is_unknown(text):
        return None
    if unit:
        text = re.sub(rf"(?i)^(?:{unit}) *| *(?:{unit})$", "", text)
    if grouped := _GROUPED_DECIMAL.fullmatch(text):
        return f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}"
    if grouped := _THOUSANDS.fullmatch(text):
        if is_count or grouped[1] not in ",." or text.count(grouped[1]) > 1:
            return text.replace(grouped[1], "")
        if grouped[1] == ",":
            raise InputError(f"{column}: the comma in {cell!r} is ambiguous; use a decimal point")
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{column}: {cell[:40]!r} is not a plain number; fix it or leave it empty")
    return text.replace(",", ".")


def read_time(column: str, cell: str) -> datetime:
    """Return the time in UTC. No zone means UTC, and an ambiguous date is an error."""
    text = _ZONE_REMARK.sub("", unicodedata.normalize("NFKC", cell).strip())
    try:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            time = _parse_unambiguous(_OFFSET_AFTER_ZONE.sub("", text))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except InputError as error:
        raise InputError(f"{column} is {cell[:60]!r}, {error}; {_EXAMPLE}") from None
    except (ValueError, ArithmeticError):
        raise InputError(f"{column} is {cell[:60]!r}, which is no date; {_EXAMPLE}") from None


def _parse_unambiguous(text: str) -> datetime:
    """Parse with each date order and two default dates. Results differ if dateutil guessed."""
    from dateutil.parser import parse

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise InputError(f"and {name} is not one offset from UTC everywhere")
        return offset

    if text.replace(".", "", 1).isdecimal():
        raise InputError("a bare number, which may count days or seconds")
    conventions: tuple[dict[str, Any], ...] = (
        {"default": _SOME_DAY},
        {"default": _ANOTHER_DAY},
        {"default": _SOME_DAY, "dayfirst": not _YEAR_FIRST.match(text)},
        {"default": _SOME_DAY, "yearfirst": not _YEAR.search(text)},
    )
    readings: list[datetime] = [
        parse(text[:200], tzinfos=zone, **options) for options in conventions
    ]
    first, *others = readings
    if others[0] != first:
        raise InputError("which lacks its day, month or year")
    if rivals := [other for other in others if other != first]:
        raise InputError(f"which is ambiguous: {first:%d %B %Y} or {rivals[0]:%d %B %Y}")
    return first
