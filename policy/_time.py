"""Reading and comparing times. Every time has a zone."""

import re
from datetime import UTC, datetime, timedelta

# Later than any instant. The store's indexes spell it out.
FOR_EVER = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# What `fromisoformat` takes beyond this varies with Python's version, and some of it is misread, such as 18:30.5.
_PLAIN = re.compile(r"\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:[0-5]\d(?:\.\d+)?(?:Z|[+-]\d\d:[0-5]\d)", re.ASCII)
_SPELLED = re.compile(
    r"(?P<day>\d{4}-?(?:\d\d-?\d\d|W\d\d-?\d))[T ]"
    r"(?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?:Z|UTC|GMT|(?P<offset>[+-]\d\d(?::?[0-5]\d(?::[0-5]\d)?)?)(?: UTC)?)",
    re.ASCII | re.IGNORECASE,
)
_SPAN = re.compile(r"([0-9]{1,5}(?:\.[0-9]{1,6})?)([smhd])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def parse_instant(text: object) -> datetime | None:
    """An ISO-8601 time with an offset, or with UTC or GMT in its place. Anything else is unknown."""
    if not isinstance(text, str):
        return None
    try:
        return datetime.fromisoformat(text) if _PLAIN.fullmatch(text) else _spelled_instant(text)
    except (OverflowError, ValueError):
        return None


def _spelled_instant(text: str) -> datetime | None:
    if not (found := _SPELLED.fullmatch(text)):
        return None
    day, hour, minute, second, fraction, offset = found.groups("00")
    if second == "60":
        # A datetime has no leap second. The instant just before it keeps the order of times.
        second, fraction = "59", "999999"
    zone = offset if found["offset"] else "Z"
    if hour == "24" and not (minute + second + fraction).strip("0"):
        return datetime.fromisoformat(f"{day.upper()}T00:00:00{zone}") + timedelta(days=1)
    return datetime.fromisoformat(f"{day.upper()}T{hour}:{minute}:{second}.{fraction}{zone}")


def parse_span(text: object) -> float | None:
    """The seconds in a span such as 48h."""
    found = _SPAN.fullmatch(text) if isinstance(text, str) else None
    return float(found[1]) * _UNIT_SECONDS[found[2]] if found else None


def require_zone(now: datetime) -> datetime:
    if not isinstance(now, datetime) or now.utcoffset() is None:
        raise ValueError(f"now must be a datetime with a time zone, such as datetime.now(UTC), not {now!r}.")
    return now


def check_timeout(seconds: float | None, name: str = "timeout") -> None:
    if seconds is not None and not seconds >= 0:
        raise ValueError(f"{name} must be zero or more seconds, not {seconds!r}.")


def check_time_limit(seconds: float | None, name: str = "max_seconds") -> None:
    if seconds is not None and not seconds > 0:
        raise ValueError(f"{name} must be more than zero seconds, not {seconds!r}. For no limit, leave it out.")


def since_epoch(time: datetime) -> timedelta:
    """A key that orders instants. Datetimes of one zone compare by wall clock, which repeats an hour each autumn."""
    return time - _EPOCH


def instant(time: datetime) -> int:
    """In microseconds, for a store to index."""
    return since_epoch(time) // timedelta.resolution


def time_of(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def is_fresh(at: datetime, now: datetime, seconds: float) -> bool:
    """What lies in the future is not fresh."""
    return 0 <= (since_epoch(now) - since_epoch(at)).total_seconds() <= seconds


def age_seconds(since: datetime, now: datetime) -> float:
    return max(0.0, (since_epoch(now) - since_epoch(since)).total_seconds())
