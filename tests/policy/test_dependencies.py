"""The graph of which task comes after which."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from returns.result import Success

from wipgate.policy._tasks.dependencies import awaited, check_no_cycle, in_cycles, reachable
from wipgate.policy.tasks import Inputs

from support.records import MERGED, refused, task


def tasks(graph):
    return {name: task(name=name, inputs=Inputs(after=tuple(after))) for name, after in graph.items()}


def admitting(name, after, graph):
    return check_no_cycle(name, after, lambda first: [each for each in graph if first in graph[each]])


def cycle(names):
    return refused("dependency_cycle", f"These tasks would wait for each other for ever: {names}.")


def test_a_closed_task_awaits_nothing():
    inputs = Inputs(after=("t",))
    assert [awaited(each) for each in (task(), task(inputs=inputs))] == [(), ("t",)]
    assert awaited(closed := task(inputs=inputs, closures=MERGED)) == ()
    assert in_cycles({"t": closed}) == set()


def test_each_name_is_reached_by_the_shortest_way():
    graph = {"a": "bc", "b": "d", "c": "de", "d": "e", "e": "a"}
    assert list(reachable("a", graph.get).items()) == [("b", "a"), ("c", "a"), ("d", "b"), ("e", "c"), ("a", "e")]


@pytest.mark.parametrize(
    ("after", "graph", "answer"),
    [
        ("", {"b": "a"}, Success(None)),
        ("bc", {"b": "d", "c": "d"}, Success(None)),
        ("b", {"b": "c", "c": "b"}, Success(None)),
        ("a", {}, cycle("'a' after 'a'")),
        ("xb", {"b": "c", "c": "a"}, cycle("'a' after 'b' after 'c' after 'a'")),
    ],
)
def test_a_cycle_is_named_in_the_order_of_waiting(after, graph, answer):
    assert admitting("a", after, graph) == answer


@pytest.mark.parametrize(("length", "middle"), [(11, ""), (12, " after 1 more"), (5000, " after 4,989 more")])
def test_a_long_cycle_is_named_by_its_beginning(length, middle):
    before = {str((number + 1) % length): [str(number)] for number in range(1, length)}
    first = " after ".join(f"'{number}'" for number in range(11))
    assert check_no_cycle("0", ["1"], lambda name: before.get(name, ())) == cycle(f"{first}{middle} after '0'")


def test_a_task_before_behind_or_between_cycles_is_in_none():
    graph = {"x": "a", "a": "b", "b": "am", "m": "c", "c": "d", "d": "cz?", "z": "", "s": "s"}
    assert in_cycles(tasks(graph)) == set("abcds")


@given(st.dictionaries(st.sampled_from("abcdef"), st.lists(st.sampled_from("abcdefg"), unique=True, max_size=3)))
def test_the_tasks_in_cycles_are_those_that_admit_would_refuse(graph):
    assert in_cycles(tasks(graph)) == {name for name in graph if admitting(name, graph[name], graph) != Success(None)}
