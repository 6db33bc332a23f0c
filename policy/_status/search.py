"""Finding tasks, open or closed: by their words, their repository, their state, or a figure that counts them."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from returns.result import Result, Success

from .._names import TASK_BYTES_MAX, line_problem
from .._readiness import Situation, State, Why
from .._refusal import Refusal, refuse, shown
from .._tasks import Task
from .activity import FIGURES, Figure
from .tasks import OPEN_STATES

PAGE_ROWS = 50
PAGE_MAX = 2000
_JUDGED_AT_ONCE = 250


class Search(NamedTuple):
    """`name` has the words for `has_words`, and `repository` is any part of one. An empty one matches all."""

    name: str = ""
    repository: str = ""
    state: State | None = None
    page: int = 1
    figure: Figure | None = None


class Listed(NamedTuple):
    """What a store knows of a task without reading its record. The higher its `last_event`, the newer it is."""

    name: str
    repository: str | None
    in_flight: bool
    is_open: bool
    last_event: int = 0


class Described(NamedTuple):
    """All that a task is found by. `numbers` are those of its pull request and its issue."""

    name: str
    repository: str | None
    branch: str | None
    numbers: Sequence[int]
    brief: str


class Match(NamedTuple):
    task: Task
    situation: Situation
    why: Why = Why()


class Matches(NamedTuple):
    """One page. `total` is None where only judging every task could tell it."""

    matches: Sequence[Match]
    has_more: bool
    total: int | None
    observed_at: datetime


def parse_search(
    name: str = "", repository: str = "", state: str = "", page: str = "", figure: str = ""
) -> Result[Search, Refusal]:
    name, repository = name.strip(), repository.strip()
    for text in filter(None, (name, repository)):
        if problem := line_problem(text, TASK_BYTES_MAX):
            return refuse("invalid_search", f"The text to search for {problem}.")
    if state and state not in list(State):
        return refuse("invalid_search", f"There is no state {shown(state)}; there are {', '.join(State)}.")
    if figure and figure not in FIGURES:
        return refuse("invalid_search", f"There is no figure {shown(figure)}; there are {', '.join(FIGURES)}.")
    wanted = State(state) if state else None
    return parse_page(page).map(lambda number: Search(name, repository, wanted, number, FIGURES.get(figure)))


def parse_page(text: str) -> Result[int, Refusal]:
    if not text:
        return Success(1)
    if text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= PAGE_MAX:
        return Success(int(text))
    return refuse("invalid_page", f"The page must be a number from 1 to {PAGE_MAX:,}, not {shown(text)}.")


def has_words(text: str, task: Described, spelled: Callable[[str], str] = str) -> bool:
    """Each word is a part of its name, repository, branch or brief, or is one of its numbers, with or without `#`.

    A name is also found as it is `spelled` on a page, with backslashes, since that is what a reader can copy.
    """
    names = [task.name, spelled(task.name)] if "\\" in text else [task.name]
    whole = _folded("\n".join([*names, task.repository or "", task.branch or "", task.brief]))
    numbers = {f"{mark}{number}" for number in task.numbers for mark in ("", "#")}
    return all(word in numbers or word in whole for word in _folded(text).split())


def is_part(text: str, whole: str | None) -> bool:
    return _folded(text.strip()) in _folded(whole or "")


def find_tasks(
    search: Search, listed: Iterable[Listed], judge: Callable[[Sequence[str]], Sequence[Match]], now: datetime
) -> Matches:
    """`listed` has those with the search's words and figure.

    `judge` reads the records of some tasks, which is dear. It is asked for few more than the page needs.
    """
    names, skipped = _candidates(search, listed), (search.page - 1) * PAGE_ROWS
    if search.state is None:
        return Matches(judge(names[skipped : skipped + PAGE_ROWS]), len(names) > skipped + PAGE_ROWS, len(names), now)

    def in_state() -> Iterator[Match]:
        for first in range(0, len(names), _JUDGED_AT_ONCE):
            batch = judge(names[first : first + _JUDGED_AT_ONCE])
            yield from (each for each in batch if each.situation.state is search.state)

    found = list(islice(in_state(), skipped + PAGE_ROWS + 1))
    has_more = len(found) > skipped + PAGE_ROWS
    return Matches(found[skipped : skipped + PAGE_ROWS], has_more, None if has_more else len(found), now)


def _candidates(search: Search, listed: Iterable[Listed]) -> list[str]:
    """The very name first, then open tasks and closed ones, each newest first. A figure's are all in one order."""

    def place(task: Listed) -> tuple[bool, bool, int, str]:
        return task.name != search.name, not (task.is_open or search.figure), -task.last_event, task.name

    found = (each for each in listed if _may_be(each, search.state) and is_part(search.repository, each.repository))
    return [each.name for each in sorted(found, key=place)]


def _may_be(task: Listed, state: State | None) -> bool:
    if state is State.LANDING:
        return task.in_flight
    return state is None or task.is_open == (state in OPEN_STATES)


def _folded(text: str) -> str:
    """An accent or a wide letter matches however it was typed."""
    return unicodedata.normalize("NFKC", text).casefold()
