"""The log of fires: each one's start, budget and end, and the active repositories whenever they have changed."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from attrs import evolve, frozen

from .._time import parse_instant
from .fire import Budget
from .receipt import Job, Row, Stamp

LOG_SCHEMA = "wipgate.freshness-fire.v1"
OVERRUN_SECONDS_MAX = 1.0


@frozen(kw_only=True, unsafe_hash=False)
class FireLog:
    """What the log says of one job. `overran_twice_at` is the last end of a second late fire in a row."""

    last_start: Row | None = None
    repositories: tuple[str, ...] | None = None
    overran_twice_at: datetime | None = None


def start_event(stamp: Stamp, budget: Budget, at: datetime) -> dict[str, Any]:
    return _event("start", stamp, at, limit=budget.limit, max_seconds=budget.max_seconds)


def listed_event(stamp: Stamp, repositories: Sequence[str], at: datetime) -> dict[str, Any]:
    return _event("listed", stamp, at, repositories=list(repositories))


def end_event(stamp: Stamp, budget: Budget, seconds: float, at: datetime) -> dict[str, Any]:
    return _event("end", stamp, at, max_seconds=budget.max_seconds, seconds=round(seconds, 3))


def is_event(row: Any) -> bool:
    if not isinstance(row, dict) or row.get("schema") != LOG_SCHEMA or parse_instant(row.get("at")) is None:
        return False
    if row.get("event") == "listed":
        return isinstance(names := row.get("repositories"), list) and all(isinstance(name, str) for name in names)
    if row.get("event") == "end":
        return all(_is_seconds(row.get(key)) for key in ("seconds", "max_seconds"))
    job = (row.get(key) for key in ("definition_id", "target", "instance_label"))
    return row.get("event") == "start" and all(isinstance(each, str) for each in job)


def _is_seconds(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= math.nextafter(math.inf, 0)


def last_job(events: Iterable[Row], job: Job) -> Job:
    """Where `job` leaves something open, that of the last fire which fits it."""
    found = job
    for event in filter(job.owns, events):
        if event["event"] == "start":
            found = Job(definition_id=event["definition_id"], target=event["target"], label=event["instance_label"])
    return found


def read_log(events: Iterable[Row], job: Job) -> FireLog:
    """A fire that was killed has no end, and so does not part two late ones."""
    log, was_late = FireLog(), False
    for event in filter(job.owns, events):
        if event["event"] == "start":
            log = evolve(log, last_start=event)
        elif event["event"] == "listed":
            log = evolve(log, repositories=tuple(event["repositories"]))
        else:
            if was_late and is_late(event):
                log = evolve(log, overran_twice_at=parse_instant(event["at"]))
            was_late = is_late(event)
    return log


def is_late(end: Row) -> bool:
    return bool(end["seconds"] > end["max_seconds"] + OVERRUN_SECONDS_MAX)


def _event(event: str, stamp: Stamp, at: datetime, **more: object) -> dict[str, Any]:
    return {"schema": LOG_SCHEMA, "event": event, "at": at.astimezone(UTC).isoformat(), **stamp._write(), **more}
