"""The one form in which times are stored."""

from datetime import UTC, datetime


def now() -> str:
    """ISO 8601 in UTC, so that stored times sort as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")
