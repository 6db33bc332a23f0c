"""Whether a history speaks for today."""

from collections.abc import Sequence
from datetime import datetime

from attrs import field, frozen

from .._time import time_of
from .history import History, Landing, landings_of
from .intervals import DAY, SECOND, ticks
from .proposals import ENDED_MIN, Proposed, queues_of, still_needed, task_limits
from .timed import in_flight, timed_tasks

STALE_DAYS = 365
# Recent history is the longest of these that leaves out at least a third of the whole.
RECENT_DAYS = (STALE_DAYS, 90)
# Two limits disagree if one is this many times the other, and they are more than 1 apart.
DIFFERENT = 1.25


@frozen
class Doubt:
    """A reason why a history may not speak for today.

    Attributes:
        code: `stale`, `mostly_unseen`, `old`, `recent_differs` or `recent_thin`.
        message: The cause, in sentences.
        recent_days: How many of the last days would make a better history, or None if no period would.
    """

    code: str
    message: str
    recent_days: int | None = field(default=None, kw_only=True)


def unfit(history: History) -> tuple[Doubt, ...]:
    """The doubts that rule a proposal out. They go by the newest commit, so the passing of time raises none."""
    # A commit that is dated in the future says nothing of when the project was last active.
    until, times = ticks(history.until), (each.at * SECOND for each in landings_of(history))
    if (newest := max((time for time in times if time <= until), default=None)) is None:
        return ()
    return tuple(doubt for doubt in (_mostly_unseen(history, newest), _stale(history, newest)) if doubt)


def aged(history: History) -> tuple[Doubt, ...]:
    """A warning, if nothing has ended for long."""
    if (last := _last_end_long_before(history, ticks(history.until))) is None:
        return ()
    cause = f"This history is old: its last work ended on {last:%F}, over a year ago."
    return (Doubt("old", f"{cause} It may not fit today's work, and its daily rates count the idle time since."),)


def _stale(history: History, newest: int) -> Doubt | None:
    if (last := _last_end_long_before(history, newest)) is None:
        return None
    cause = f"its last work ended on {last:%F}, but commits went on until {time_of(newest):%F}"
    return Doubt("stale", f"This history is stale: {cause}.")


def _last_end_long_before(history: History, time: int) -> datetime | None:
    ends = [*(span.closed_at for span in history.tasks), *(span.ended_at for span in history.runs)]
    last = max((ticks(end) for end in ends if end), default=time)
    return time_of(last) if time - last > STALE_DAYS * DAY else None


def _mostly_unseen(history: History, newest: int) -> Doubt | None:
    def year_before(time: int) -> list[Landing]:
        return [each for each in landings_of(history) if each.at * SECOND >= time - STALE_DAYS * DAY]

    overall, lately = _unseen_share(landings_of(history)), _unseen_share(year_before(newest))
    if not overall and not lately:
        return None
    share = f"{overall} commits" if overall else f"{lately} commits of its last year"
    recent = year_before(ticks(history.until))
    would_do = not lately and not _unseen_share(recent) and sum(each.seen for each in recent) >= ENDED_MIN
    cause = f"Most work is unseen: {share} came by squash, rebase or direct push."
    return Doubt("mostly_unseen", cause, recent_days=STALE_DAYS if would_do else None)


def _unseen_share(landings: Sequence[Landing]) -> str | None:
    """In words, if it is over half, and of enough commits to tell."""
    total, unseen = sum(each.commits for each in landings), sum(each.commits for each in landings if not each.seen)
    return f"{100 * unseen // total} % of the {total:,}" if unseen >= ENDED_MIN and 2 * unseen > total else None


def recent_doubts(history: History, proposed: Proposed) -> tuple[Doubt, ...]:
    """Whether recent tasks alone bear out the limit in flight that all of them gave."""
    until = ticks(history.until)
    length = until - min(ticks(span.started_at) for span in history.tasks)
    if (days := next((days for days in RECENT_DAYS if 2 * length >= 3 * days * DAY), None)) is None:
        return ()
    tasks = timed_tasks(history.since(time_of(until - days * DAY)))
    if needs := still_needed(in_flight(tasks)):
        counted = f"Of the tasks begun in the last {days} days, {ENDED_MIN - needs} closed"
        thin = Doubt("recent_thin", f"{counted}: too few to tell whether this limit still fits.")
        # A history of about a year is recent enough as a whole.
        return (thin,) if days == STALE_DAYS else ()
    recent = task_limits(queues_of(tasks, until), until)[0].in_flight.limit
    low, high = sorted((recent, proposed.limit))
    if high < DIFFERENT * low or high - low < 2 or (proposed.low or 0) <= recent <= (proposed.high or 0):
        return ()
    differs = f"the last {days} days alone give {recent:,} in flight, and the whole period {proposed.limit:,}"
    return (Doubt("recent_differs", f"Recent history disagrees: {differs}.", recent_days=days),)
