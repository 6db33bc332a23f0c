"""The graph of which task comes after which. Only open tasks have edges: a closed one waits for nothing."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown
from .summary import is_closed
from .task import Task

NAMES_SHOWN = 12

Neighbours = Callable[[str], Iterable[str]]


def awaited(task: Task) -> Sequence[str]:
    return () if not task.inputs.after or is_closed(task) else task.inputs.after


def reachable(start: str, neighbours: Neighbours) -> dict[str, str]:
    """Each name that can be reached, nearest first, with the one that it is reached from."""
    found: dict[str, str] = {}
    queue = deque([start])
    while queue:
        name = queue.popleft()
        for other in neighbours(name):
            if other not in found:
                found[other] = name
                queue.append(other)
    return found


def check_no_cycle(name: str, after: Sequence[str], dependants: Neighbours) -> Result[None, Refusal]:
    """It searches from the task towards those that wait for it, since a new task has none."""
    waits_for = reachable(name, dependants) if after else {}
    if (first := next((each for each in after if each == name or each in waits_for), None)) is None:
        return Success(None)
    cycle = [name, first]
    while cycle[-1] != name:
        cycle.append(waits_for[cycle[-1]])
    names = list(map(shown, cycle))
    if len(names) > NAMES_SHOWN:
        names[NAMES_SHOWN - 1 : -1] = [f"{len(names) - NAMES_SHOWN:,} more"]
    return refuse("dependency_cycle", f"These tasks would wait for each other for ever: {' after '.join(names)}.")


def in_cycles(tasks: Mapping[str, Task]) -> set[str]:
    """The tasks that come after themselves. `admit` refuses that, but a store may be older than the refusal."""
    after = {name: names for name, task in tasks.items() if (names := awaited(task))}
    before: dict[str, list[str]] = {}
    for name in (suspects := _unordered(after)):
        for other in suspects.intersection(after[name]):
            before.setdefault(other, []).append(name)
    found: set[str] = set()
    for name in _unordered(before):
        if name not in found and name in (ahead := reachable(name, lambda each: after.get(each, ()))):
            found |= ahead.keys() & reachable(name, lambda each: before.get(each, ())).keys()
    return found


def _unordered(graph: Mapping[str, Sequence[str]]) -> set[str]:
    """The names on a cycle, and those that lead to one."""
    sorter, left = TopologicalSorter(graph), set(graph)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        left.difference_update(ready)
        sorter.done(*ready)
    return left
