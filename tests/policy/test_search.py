"""Finding tasks by name, repository and state."""

from types import SimpleNamespace

import pytest

from wipgate.policy._readiness import State
from wipgate.policy._status.activity import FIGURES, Figure
from wipgate.policy._status.search import Described, Listed, Match, Search, find_tasks, has_words, parse_search

from support import NOW
from support.records import refused


def test_a_search_is_read_from_its_four_texts():
    assert parse_search().unwrap() == Search()
    assert parse_search(" fix ", " acme ", "stuck", "2000").unwrap() == Search("fix", "acme", State.STUCK, 2000)
    assert parse_search(page="1").unwrap().page == 1


@pytest.mark.parametrize("page", ["0", "2001", "-1", "one", "\u0663", "0000000001"])
def test_a_page_is_a_small_plain_number(page):
    message = f"The page must be a number from 1 to 2,000, not {page!r}."
    assert parse_search(page=page) == refused("invalid_page", message)


def test_a_text_that_no_name_could_hold_and_an_unknown_state_are_refused():
    assert parse_search(repository="a\0b") == refused(
        "invalid_search", "The text to search for must have no NUL character."
    )
    assert parse_search(state="late") == refused(
        "invalid_search", f"There is no state 'late'; there are {', '.join(State)}."
    )


def test_a_search_may_be_for_the_tasks_behind_a_figure():
    assert parse_search(figure="merged-day").unwrap().figure == Figure("merged", "day")
    assert parse_search(figure="merged") == refused(
        "invalid_search", f"There is no figure 'merged'; there are {', '.join(FIGURES)}."
    )


def found(listed, **search):
    """Every task is stuck but `fine`."""

    def judge(names):
        return [Match(name, SimpleNamespace(state=State.WAITING if name == "fine" else State.STUCK)) for name in names]

    page = find_tasks(Search(**search), listed, judge, NOW)
    assert page.observed_at == NOW
    return [each.task for each in page.matches], page.has_more, page.total


def test_the_very_name_comes_first_then_open_tasks_and_closed_ones_each_newest_first():
    listed = [
        Listed("fix", "acme/api", False, False, 1),
        Listed("z-fix", "acme/api", False, True, 3),
        Listed("m-FIX", "acme/api", True, True, 2),
        Listed("b-fix", "acme/api", False, False, 5),
        Listed("a-fix", "acme/api", False, False, 4),
    ]
    others = [Listed("fix-2", "acme/web", True, True), Listed("fix-3", None, True, True)]
    names = [each.name for each in listed]
    assert found([*others, *reversed(listed)], name="fix", repository="API") == (names, False, 5)


def test_a_name_is_found_as_a_page_spells_it():
    task = Described("a\u200bb", None, None, (), "")
    assert [has_words(words, task, ascii) for words in ("a\\u200b", "u200b")] == [True, False]


@pytest.mark.parametrize("state", [None, State.STUCK])
@pytest.mark.parametrize(
    ("count", "page", "has_more"), [(50, 1, False), (51, 1, True), (300, 5, True), (300, 6, False)]
)
def test_a_page_has_50_rows_and_a_search_by_state_knows_its_total_only_on_the_last(state, count, page, has_more):
    names = [f"t-{number:03}" for number in range(count)]
    listed = [Listed(name, None, True, True) for name in names + ["fine"] * bool(state)]
    total = None if state and has_more else count
    assert found(listed, state=state, page=page) == (names[50 * (page - 1) : 50 * page], has_more, total)


def test_only_tasks_in_flight_are_read_to_find_those_that_are_landing():
    listed = [Listed("flying", "acme/api", True, True), Listed("queued", "acme/api", False, True)]

    def judge(names):
        return [Match(name, SimpleNamespace(state=State.LANDING)) for name in names]

    assert [each.task for each in find_tasks(Search(state=State.LANDING), listed, judge, NOW).matches] == ["flying"]


@pytest.mark.parametrize(("text", "is_found"), [("7", True), ("#7", True), ("#", False), ("x", False)])
def test_a_number_is_found_with_or_without_its_mark_and_what_is_unknown_matches_nothing(text, is_found):
    assert has_words(text, Described("t", None, None, [7], "")) is is_found


def test_a_search_may_be_as_long_as_a_tasks_name():
    assert parse_search("a" * 1024).unwrap().name == "a" * 1024
    assert parse_search("a" * 1025).failure().code == "invalid_search"
