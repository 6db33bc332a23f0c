"""A crowded factory on a made-up clock: measure it, try the advice on its history, and run it again under the advice.

Usage: python limits.py [STORE]. The crowded history stays in STORE, a new folder, for `wipgate advise` and `replay`.
"""

import heapq
import itertools
import random
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from wipgate.adapters import Gate, MustWait, Pools
from wipgate.adapters.history import from_store
from wipgate.policy import to_wire
from wipgate.policy.history import advise, replay

DAYS = 10
TASKS_AN_HOUR = 1.25
REVIEWERS = 2
BUILD_CORES = 2
HOURS = {"development": 3.0, "review": 2.0, "build": 1.1}
REPOSITORY = "acme/api"

# Nothing limits the tasks, and the build machine takes whatever comes.
CROWDED = {"executor": {"maxConcurrent": 20, "maxConcurrentPerRepository": 20}}


class Factory:
    """Agents develop any number of tasks side by side. Each is then built, and queues for a reviewer."""

    def __init__(self) -> None:
        self.end = datetime.now(UTC)
        self.now = self.end - timedelta(days=DAYS)
        self.events: list[tuple[datetime, int, Callable[[], None]]] = []
        self.order = itertools.count()
        self.hours: dict[str, dict[str, float]] = {}
        self.backlog: deque[str] = deque()
        self.to_review: deque[str] = deque()
        self.reviewing = self.building = 0

    def run(self, store: Path, config: dict[str, Any]) -> None:
        draw, hour = random.Random(1), 0.0
        while (hour := hour + draw.expovariate(TASKS_AN_HOUR)) < 24 * DAYS:
            task = f"t-{len(self.hours) + 1}"
            self.hours[task] = {step: mean * draw.uniform(0.5, 1.5) for step, mean in HOURS.items()}
            self.after(hour, partial(self.arrive, task))
        with (
            Gate.open(store, clock=lambda: self.now) as self.gate,
            Pools.open(store, clock=lambda: self.now) as self.pools,
        ):
            self.gate.configure(config)
            while self.events and self.events[0][0] < self.end:
                self.now, _, happen = heapq.heappop(self.events)
                happen()

    def after(self, hours: float, happen: Callable[[], None]) -> None:
        heapq.heappush(self.events, (self.now + timedelta(hours=hours), next(self.order), happen))

    def arrive(self, task: str) -> None:
        self.gate.admit(task, repository=REPOSITORY)
        self.backlog.append(task)
        self.develop()

    def develop(self) -> None:
        while self.backlog:
            try:
                with self.gate.dispatch(task := self.backlog[0]):
                    self.after(self.hours[task]["development"], partial(self.developed, task))
            except MustWait:
                return
            self.backlog.popleft()

    def developed(self, task: str) -> None:
        with self.gate.dispatch(task, role="reviewer"):
            self.to_review.append(task)
        self.build(task)
        self.review()

    def build(self, task: str) -> None:
        hours = self.hours[task]["build"] * max(1, (self.building + 1) / BUILD_CORES)
        # A slot ends with its process, so a build that would outlast the story is left out of it.
        if self.now + timedelta(hours=hours) < self.end:
            slot = ExitStack()
            slot.enter_context(self.pools.slot("ci", repository=REPOSITORY, timeout=0))
            self.building += 1
            self.after(hours, partial(self.built, slot))

    def built(self, slot: ExitStack) -> None:
        slot.close()
        self.building -= 1

    def review(self) -> None:
        while self.to_review and self.reviewing < REVIEWERS:
            self.reviewing += 1
            task = self.to_review.popleft()
            self.after(self.hours[task]["review"], partial(self.merge, task))

    def merge(self, task: str) -> None:
        self.gate.close_task(task, outcome="merged")
        self.reviewing -= 1
        self.review()
        self.develop()


def describe(title: str, store: Path) -> None:
    tasks = advise(from_store(store)).tasks
    rate, hours = tasks.pressure.throughput_per_day, tasks.pressure.time_in_flight.median / 3600
    whole = tasks.lead_time.median / 3600
    print(f"{title}: {rate:.1f} merged a day, in {whole:.1f} h from admission, {hours:.1f} h in flight")


def main(crowded: Path, limited: Path) -> None:
    if crowded.exists():
        sys.exit(f"{crowded} exists already. Name a new folder, so that no real store gets made-up tasks.")
    Factory().run(crowded, CROWDED)
    describe("without limits", crowded)

    history = from_store(crowded)
    advice = advise(history)
    tasks, builds = advice.tasks.global_, advice.pools["ci"].global_
    print(f"advice: {tasks.in_flight.limit} in flight, {tasks.integration.limit} in integration, {builds.limit} builds")

    estimate = replay(history, advice.proposal).tasks.estimate
    rate, hours = estimate.throughput_per_day.value, estimate.median_seconds.value / 3600
    whole = estimate.median_lead_seconds.value / 3600
    print(f"estimated: {rate:.1f} merged a day, in {whole:.1f} h from admission, {hours:.1f} h in flight")

    # These builds cannot wait for a slot on a made-up clock, so only the tasks get their new limits.
    Factory().run(limited, to_wire(advice.proposal) | CROWDED)
    describe("run again under the advice", limited)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/crowded"), Path(scratch, "limited"))
