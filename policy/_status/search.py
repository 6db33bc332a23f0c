"""Finding tasks, open or closed, by name, repository and state."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from returns.result import Result, Success

from .._names import TASK_BYTES_MAX, line_problem
from .._readiness import Situation, State
from .._refusal import Refusal, refuse, shown
from .._tasks import Task
from .tasks import OPEN_STATES

PAGE_ROWS = 50
PAGE_MAX = 2000
_JUDGED_AT_ONCE = 250


class Search(NamedTuple):
    """`name` and `repository` match any part, in any letter case. An empty one matches all."""

    name: str = ""
    repository: str = ""
    state: State | None = None
    page: int = 1


class Listed(NamedTuple):
    """What a store knows of a task without reading its record."""

    name: str
    repository: str | None
    in_flight: bool
    is_open: bool


class Match(NamedTuple):
    task: Task
    situation: Situation


class Matches(NamedTuple):
    """One page. `total` is None where only judging every task could tell it."""

    matches: Sequence[Match]
    has_more: bool
    total: int | None
    observed_at: datetime


def parse_search(name: str = "", repository: str = "", state: str = "", page: str = "") -> Result[Search, Refusal]:
    name, repository = name.strip(), repository.strip()
    for text in filter(None, (name, repository)):
        if problem := line_problem(text, TASK_BYTES_MAX):
            return refuse("invalid_search", f"The text to search for {problem}.")
    if state and state not in list(State):
        return refuse("invalid_search", f"There is no state {shown(state)}; there are {', '.join(State)}.")
    return parse_page(page).map(lambda number: Search(name, repository, State(state) if state else None, number))


def parse_page(text: str) -> Result[int, Refusal]:
    if not text:
        return Success(1)
    if text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= PAGE_MAX:
        return Success(int(text))
    return refuse("invalid_page", f"The page must be a number from 1 to {PAGE_MAX:,}, not {shown(text)}.")


def find_tasks(
    search: Search,
    listed: Iterable[Listed],
    judge: Callable[[Sequence[str]], Sequence[Match]],
    now: datetime,
    spelled: Callable[[str], str] = str,
) -> Matches:
    """`judge` reads the records of some tasks, which is dear. It is asked for few more than the page needs.

    A name is also found as it is `spelled` on a page, with backslashes, since that is what a reader can copy.
    """
    names, skipped = _candidates(search, listed, spelled), (search.page - 1) * PAGE_ROWS
    if search.state is None:
        return Matches(judge(names[skipped : skipped + PAGE_ROWS]), len(names) > skipped + PAGE_ROWS, len(names), now)

    def in_state() -> Iterator[Match]:
        for first in range(0, len(names), _JUDGED_AT_ONCE):
            batch = judge(names[first : first + _JUDGED_AT_ONCE])
            yield from (each for each in batch if each.situation.state is search.state)

    found = list(islice(in_state(), skipped + PAGE_ROWS + 1))
    has_more = len(found) > skipped + PAGE_ROWS
    return Matches(found[skipped : skipped + PAGE_ROWS], has_more, None if has_more else len(found), now)


def _candidates(search: Search, listed: Iterable[Listed], spelled: Callable[[str], str]) -> list[str]:
    """The very name first, then tasks in flight, open ones and closed ones, each by name."""
    name, repository = _folded(search.name), _folded(search.repository)

    def is_named(text: str) -> bool:
        return name in _folded(text) or ("\\" in name and name in _folded(spelled(text)))

    found = [
        each
        for each in listed
        if _may_be(each, search.state) and repository in (each.repository or "") and is_named(each.name)
    ]
    found.sort(key=lambda each: (each.name != search.name, not each.in_flight, not each.is_open, each.name))
    return [each.name for each in found]


def _may_be(task: Listed, state: State | None) -> bool:
    if state is State.LANDING:
        return task.in_flight
    return state is None or task.is_open == (state in OPEN_STATES)


def _folded(text: str) -> str:
    """An accent or a wide letter matches however it was typed."""
    return unicodedata.normalize("NFKC", text).casefold()
