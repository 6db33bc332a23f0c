"""The dashboard's pages, each from what was read for it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from hashlib import sha256
from itertools import takewhile
from typing import NamedTuple

from wipgate.policy._log import Event, EventKind, Events, LogQuery, is_problem, is_told
from wipgate.policy._names import NOTE_BYTES_MAX
from wipgate.policy._queue import FAILURES
from wipgate.policy._readiness import FOR_OTHER_TASKS, Offer, Why
from wipgate.policy._status import (
    PAGE_ROWS,
    Health,
    JobDetails,
    Matches,
    Search,
    Status,
    TaskDetails,
    age_of,
    event_without_output,
    level,
    why_without_output,
    without_output,
)
from wipgate.policy._tasks import FEEDBACK_BYTES_MAX, JobOutcome, Outcome, Verdict

from .._errors import InputError, WipgateError
from .._extras import require_extra
from .._messages import budgets, freshness, landing, pools, rows, status, story, workers
from .._messages.commands import addressed, command
from .._messages.events import CLOSURE_CAUSES, actor_of, tell
from .._messages.remedies import for_store, offers
from .._messages.text import as_sentence
from . import bars
from .links import Links, paging
from .listings import listings
from .page import WebPage, render

ROWS_SERVED = 8
# A file has no other page for the rest.
ROWS_IN_FILE = 24
# To tell what to type, a task's files and checkout are looked at, so it is done for the first few alone.
ADVISED = 8

_HEALTH_TONES = {
    **dict.fromkeys([Health.UNSERVED, Health.STALLED, Health.HINDERED, Health.STUCK, Health.PAUSED], "critical"),
    **dict.fromkeys([Health.HELD, Health.RATIONED], "warning"),
    Health.REVIEW: "is-landing",
    Health.WORKING: "ok",
}
_EVENT_TONES = {EventKind.HELD: "warning", EventKind.RESERVED: "is-running"}
_OUTCOME_TONES: dict[object, str] = {
    **dict.fromkeys(FAILURES, "critical"),
    JobOutcome.SUCCEEDED: "ok",
    Outcome.MERGED: "is-merged",
    Outcome.ABANDONED: "is-abandoned",
}


class Dashboard(NamedTuple):
    """`show` is like `Gate.show`. `store` is for the commands, where they must name it.

    Only a reader who is `keyed` gets buttons and output.
    """

    show: Callable[..., TaskDetails]
    store: str | None = None
    links: Links = Links()
    refresh_seconds: int | None = None
    keyed: bool = False
    last_words: Callable[[Why], str | None] = lambda _: None

    def story(self, task: str, *, output: bool = False) -> TaskDetails:
        return self.show(task, output=output) if self.keyed else without_output(self.show(task))

    def overview(self, found: Status, *, every_row: bool = False) -> WebPage:
        return self._of_status(
            "dashboard",
            found,
            findings=status.describe_findings(found, self.store),
            tones=_HEALTH_TONES,
            top_hold=status.widest_hold(found.tasks),
            listings=listings(found),
            most_rows=None if every_row else ROWS_SERVED if self.links.served else ROWS_IN_FILE,
            busy_pools=[pool for pool in found.pools if pool.current or pool.queue],
            timeline=bars.timeline(found.recent_runs, found.observed_at),
        )

    def listing(self, found: Status, name: str, page: int) -> WebPage:
        if (listing := (known := listings(found)).get(name)) is None:
            raise InputError("invalid_search", f"There is no such list; there are {', '.join(known)}.")
        shown, has_more = listing.items[(page - 1) * PAGE_ROWS : page * PAGE_ROWS], listing.total > page * PAGE_ROWS
        pages = paging(self.links.to("list", of=name), page, len(shown), listing.total, has_more=has_more)
        return self._of_status("list", found, listing=listing, shown=shown, paging=pages)

    def tasks(self, search: Search, found: Matches) -> WebPage:
        address = self.links.to("tasks", **search._asdict() | {"page": None})
        pages = paging(address, search.page, len(found.matches), found.total, has_more=found.has_more)
        return self._page("tasks", "Tasks", found.observed_at, search=search, matches=found.matches, paging=pages)

    def task(self, found: TaskDetails, now: datetime) -> WebPage:
        timeline, advice = bars.job_timeline(found.jobs, now), story.advice(found, self.store)
        return self._page("task", "Tasks", now, task=found, timeline=timeline, advice=advice, most_rows=PAGE_ROWS)

    def log(self, query: LogQuery, found: Events, now: datetime, *, is_newest: bool) -> WebPage:
        older = self.links.to("log", **query._asdict(), before=found.events[0].seq) if found.cut else None
        newest = None if is_newest else self.links.to("log", **query._asdict())
        return self._page("log", "Log", now, query=query, events=found.events, older=older, newest=newest)

    def error(self, error: WipgateError, *, is_outage: bool) -> WebPage:
        """It refreshes too, so an open page can turn into it and back."""
        headline = "The store cannot be read" if is_outage else "That cannot be looked up"
        return self._page("error", None, None, headline=headline, error=str(error), is_outage=is_outage)

    def _of_status(self, name: str, found: Status, **values: object) -> WebPage:
        advised = {each.task for rows in (found.tasks.attention, found.tasks._unstuck.jobs) for each in rows[:ADVISED]}
        return self._page(
            name,
            "Overview",
            found.observed_at,
            status=found,
            said=lambda row: self.last_words(row._why) if self.keyed else None,
            story_of=lambda task: self.story(task) if task in advised else None,
            offers_of=lambda stuck: for_store(offers(stuck._remedies), self.store),
            typed=lambda *words, **options: addressed(command(*words, **options), self.store),
            **values,
        )

    def _tell(self, event: Event) -> str:
        return tell(event if self.keyed else event_without_output(event))

    def _because(self, why: Why, said: str | None = None) -> str:
        if why.reason is None:
            return ""
        return as_sentence(rows.describe_why(why, said) if self.keyed else rows.describe_why(why_without_output(why)))

    def _page(self, name: str, tab: str | None, now: datetime | None, **values: object) -> WebPage:
        require_extra("web")
        shared = {"links": self.links, "tab": tab, "now": now, "keyed": self.keyed, **_HELPERS}
        shared |= {"tell": self._tell, "because": self._because}
        return render(name, sheet="dashboard", refresh_seconds=self.refresh_seconds, **shared, **values)


def _key(kind: str, *names: object) -> str:
    """A row's id, by which a refresh finds it again after it has moved."""
    return f"{kind}-{sha256(repr(names).encode()).hexdigest()[:12]}"


def _own_offers(offers: Sequence[Offer]) -> list[Offer]:
    """What follows an offer about another task is that one's remedy, and its button would pass for this one's."""
    return list(takewhile(lambda each: each.action not in FOR_OTHER_TASKS, offers))


def _job_tone(job: JobDetails) -> str:
    if job.verdict is Verdict.BLOCKING:
        return "warning"
    return _OUTCOME_TONES.get(job.outcome, "neutral") if job.outcome else "is-running"


def _event_tone(event: Event) -> str:
    if is_problem(event):
        return "critical"
    return _EVENT_TONES.get(event.kind) or _OUTCOME_TONES.get(event.detail.get("outcome"), "neutral")


_HELPERS: dict[str, object] = {
    "key": _key,
    "most_bytes": {"reason": NOTE_BYTES_MAX, "feedback": FEEDBACK_BYTES_MAX},
    "own_offers": _own_offers,
    "job_tone": _job_tone,
    "event_tone": _event_tone,
    "is_told": is_told,
    "actor_of": actor_of,
    "level": level,
    "age_of": age_of,
    "ages_of": bars.ages,
    "columns": bars.columns,
    "job_seconds": bars.job_seconds,
    "percent": bars.percent,
    "closure_causes": CLOSURE_CAUSES,
    "budget_words": budgets,
    "freshness_words": freshness,
    "landing_words": landing,
    "row_words": rows,
    "pool_words": pools,
    "status_words": status,
    "worker_words": workers,
    "story_words": story,
}
