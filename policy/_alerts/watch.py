"""Each concern is logged once. The store remembers those that stand, so it does not matter who looks, or how often."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from attrs import evolve, field, frozen

from .._log import EventKind, News
from .._time import age_seconds
from .._wire import OPTIONAL
from .concerns import Concern

# After one of these, a task that needs a person does so anew, even if no look fell between.
TRY_KINDS = (EventKind.RESERVED, EventKind.RETRIED, EventKind.REOPENED)
# The trouble of a `work` that has ended is over if its successor does not meet it within this.
HANDOVER_SECONDS = 600

_WHY = {EventKind.STUCK: "reason", EventKind.AWAITS_PERSON: "status"}


@frozen
class Noted:
    """`last_try` is the number of its task's last event of `TRY_KINDS`."""

    concern: Concern
    since: datetime
    last_try: int
    logged: bool = False
    missed_at: datetime | None = field(default=None, metadata=OPTIONAL)


@frozen
class Remembered:
    """`version` grows with each change, so a writer can tell that nobody came between."""

    noted: tuple[Noted, ...] = ()
    version: int = 0


def watched(
    before: Remembered,
    concerns: Sequence[Concern],
    now: datetime,
    *,
    tries: Mapping[str, int],
    unread: Collection[str],
    living: Collection[str],
) -> tuple[Remembered, list[News]]:
    """`tries` has each task's `last_try`, `unread` the `unread_requests`, and `living` the name of each `work`."""
    known = {each.concern: each for each in before.noted}
    noted, news = [], []
    for concern in concerns:
        last_try, last = tries.get(concern.task or "", 0), known.pop(concern, None)
        if last is None or last.last_try != last_try:
            last = Noted(concern, now, last_try)
        is_ripe = age_seconds(last.since, now) >= concern.seconds
        if is_ripe and not last.logged:
            news.append(_begun(concern, last.since))
        # Of one that stands, only another witness is worth a write.
        same = last.concern if last.concern.seen_by == concern.seen_by else concern
        noted.append(Noted(same, last.since, last_try, last.logged or is_ripe))
    for each in known.values():
        concern, missed_at = each.concern, each.missed_at or now
        if concern.task in unread:
            noted.append(each)
        elif concern.seen_by and concern.seen_by not in living and age_seconds(missed_at, now) < HANDOVER_SECONDS:
            noted.append(evolve(each, missed_at=missed_at))
        elif each.logged and concern.kind is EventKind.TROUBLE:
            news.append(News(EventKind.TROUBLE_ENDED, {"cause": concern.why, "subject": concern.subject}))
    is_same = _whole(noted) == _whole(before.noted)
    return before if is_same else Remembered(tuple(noted), before.version + 1), news


def _whole(noted: Sequence[Noted]) -> set[tuple[Noted, str | None]]:
    return {(each, each.concern.seen_by) for each in noted}


def _begun(concern: Concern, since: datetime) -> News:
    if concern.kind is EventKind.TROUBLE:
        return News(concern.kind, {"cause": concern.why, "subject": concern.subject, "since": since, **concern.detail})
    return News(concern.kind, {_WHY[concern.kind]: concern.why, **concern.detail}, task=concern.task)
