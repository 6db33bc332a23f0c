"""When a cron expression fires in a time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from wipgate.policy._freshness import Cron
from wipgate.policy._refusal import shown

from .._errors import InputError

# The days of the week fall on the same dates every 28 years, and a rotation may begin in the last of them.
YEARS = 56
FIRES_MAX = 2_000_000


def read_zone(name: str) -> ZoneInfo:
    if name == "localtime" or name not in available_timezones():
        raise InputError("invalid_option", f"The time zone must be a name such as Europe/Berlin, not {shown(name)}.")
    return ZoneInfo(name)


def require_a_day(cron: Cron, since: datetime) -> None:
    if next(_days(cron, since), None) is None:
        raise InputError("invalid_cron", f"{shown(cron.expression)} never fires: none of its months has such a day.")


def fire_times(cron: Cron, zone: ZoneInfo, since: datetime) -> list[int]:
    """In seconds of the epoch, from the next day on.

    Schedulers differ when the clock changes. The fewest fires are assumed: a skipped time has none, a repeated one one.
    """
    slots = [hour * 3600 + minute * 60 for hour in cron.hours for minute in cron.minutes]
    times: list[int] = []
    for day in _days(cron, since):
        if day.year > since.year + YEARS or len(times) > FIRES_MAX:
            break
        midnight = day.replace(tzinfo=zone)
        if midnight.utcoffset() == midnight.replace(hour=23, minute=59, fold=1).utcoffset():
            start = int(midnight.timestamp())
            times += [start + slot for slot in slots]
        else:
            walls = (midnight + timedelta(seconds=slot) for slot in slots)
            times += [int(wall.timestamp()) for wall in walls if wall.astimezone(UTC).astimezone(zone) == wall]
    return times


def is_local(zone: ZoneInfo, since: datetime) -> bool:
    """Whether this machine's clock shows the zone's time all through the next year."""
    days = (since + timedelta(days=number) for number in range(366))
    return all(day.astimezone().utcoffset() == day.astimezone(zone).utcoffset() for day in days)


def _days(cron: Cron, since: datetime) -> Iterator[datetime]:
    try:
        return CronSim(" ".join(["0", "0", *cron.expression.split()[2:]]), since.replace(tzinfo=None))
    except CronSimError:
        return iter(())
