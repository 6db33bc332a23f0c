"""Recording what was done on the forge."""

from datetime import datetime
from typing import Any

from attrs import evolve

from .._tasks import BaseMerge, MergeRefusal, Task
from .actions import PostReport, UpdateBranch

BASE_MERGES_MAX = 50
WORDS_LETTERS_MAX = 2000


def knowing(task: Task, **found: Any) -> Task:
    return evolve(task, landing=evolve(task.landing, **found))


def note_update(task: Task, update: UpdateBranch, new_head: str, *, now: datetime) -> Task:
    """Remember a clean merge of the base. Save this before the push, so that no crash can cost an approval."""
    others = [each for each in task.landing.base_merges if each.new != new_head]
    made = BaseMerge(update.head, new_head, now, update.in_line)
    return knowing(task, base_merges=(*others, made)[-BASE_MERGES_MAX:])


def note_refused(task: Task, head: str, words: str, *, now: datetime) -> Task:
    """Remember that the forge, though it could be read, did not merge this head or take its update."""
    last = standing_refusal(task, head)
    times, since = (last.times + 1, last.since) if last else (1, now)
    return knowing(
        task, refusal=MergeRefusal(head=head, words=words[:WORDS_LETTERS_MAX], times=times, since=since, at=now)
    )


def note_reported(task: Task, posted: PostReport) -> Task:
    """Remember that the report is on the request."""
    return knowing(task, report_due=None) if task.landing.report_due == posted.round else task


def merges_to(task: Task, head: str) -> list[BaseMerge]:
    """wipgate's own clean merges of the base that lead to this head, the last first."""
    chain = []
    for each in reversed(task.landing.base_merges):
        if each.new == head:
            chain.append(each)
            head = each.old
    return chain


def same_work(task: Task, head: str) -> set[str]:
    """The head, and those from which only wipgate's own clean merges of the base lead to it."""
    return {head, *(each.old for each in merges_to(task, head))}


def standing_refusal(task: Task, head: str) -> MergeRefusal | None:
    refusal = task.landing.refusal
    return refusal if refusal and refusal.head in same_work(task, head) else None


def is_only_reread(before: Task, after: Task) -> bool:
    """Whether nothing is new but the time of the reading, and what is only kept to be shown."""
    old, new = before.landing.seen, after.landing.seen
    if old is None or new is None:
        return False
    return knowing(after, seen=evolve(new, read_at=old.read_at, checks=old.checks, reviews=old.reviews)) == before
