"""Two `work`s on one store, and their line to the outside."""

import itertools
from contextlib import contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

from wipgate.adapters._gate import queueing
from wipgate.adapters._gate.running import attending
from wipgate.adapters._gate.workspaces import bench
from wipgate.adapters._system import processes as table
from wipgate.adapters._system.locks import StayedLocked
from wipgate.policy._readiness import Liveness

from ..factory import CHANGES_A_CHECK, Site
from ..world import expect
from . import processes
from .outside import Outside
from .stand_ins import standing_in
from .work import Work, configuration, landing_settings, stuck_in


class LandingSite(Site):
    """`running` has the processes that have not ended, and `strides` the numbers of pauses that one may take at a step.

    In some episodes the two are on one host.
    """

    def __init__(self, world, location):
        super().__init__(world, location)
        merge = world.pick("green", "green", "approved", "never")
        settings = landing_settings(merge, world.pick(1, 2, 4), world.pick(0, 0, 10))
        self.gate.configure(configuration(settings, world.pick(2, 4, 4)))
        self.outside, self.clock, self.hosts = Outside(settings), world.clock, ("here", world.pick("here", "there"))
        self.books, self.bad_luck, self.strides = self.outside.books, 0, (1, 1, 2, world.pick(2, 4, 8))
        self.works = {host: Work(self.gate, self, world.folder / host) for host in self.hosts}
        self.running, self.last_news, self._pids, self._held = [], 0, itertools.count(1), set()
        ids, store = itertools.count(1), self.gate._store
        for each in (
            standing_in(self),
            patch.object(store, "write", processes.pausing_before(store.write)),
            patch.object(attending, "this_process", lambda: processes.current().id),
            patch.multiple(bench, host_name=_host, locked=self._locked),
            patch.multiple(queueing, host_name=_host, new_id=lambda kind: f"{kind}-{next(ids):06}"),
            patch.multiple(table, liveness=self._liveness, end_all=lambda *_: True),
        ):
            self.enter_context(each)
        self.callback(lambda: [each.crash() for each in self.running if not each.has_ended])

    def step(self, kind, action, *details):
        self.world.step(kind, *details)
        self.outside.tracker.now = self.clock()
        action()
        self.running = [each for each in self.running if not each.has_ended]
        with self._auditor._store.read() as transaction:
            self._changes += self._chronicle.compare(transaction)
        for event in self._chronicle.news:
            self.last_news = self.world.steps
            self.world.trace.append((self.world.steps, " ", event.kind, event.task, dict(event.detail)))
            self._tally(event)
            self.books.read(event)
        if self._changes >= CHANGES_A_CHECK:
            self.audit()

    def audit(self):
        found, self._changes = self._auditor.check(), 0
        expect((found.problems, found.tasks), ((), len(self.books.admitted)), "the problems and tasks of check")

    def begin(self, host, name, *arguments):
        process = processes.Process(host, next(self._pids), partial(getattr(self.works[host], name), *arguments))
        process.name = name
        self.running.append(process)
        self.go_on(process)
        return process

    def go_on(self, process):
        self.step(
            f"part of {process.name}",
            partial(process.go_on, self.world.pick(*self.strides)),
            process.id.pid,
            process.host,
        )

    def crash(self, process):
        self.world.fault(f"crash in {process.name}")
        self.step("crash", process.crash, process.id.pid)

    def reach(self):
        return nullcontext(self.outside)

    def pause(self):
        processes.pause()

    def has_acted(self):
        if self.world.chance(self.bad_luck / 2):
            self.world.fault("crash between an effect and its record")
            processes.current().has_crashed = True
        if is_lost := self.world.chance(self.bad_luck):
            self.world.fault("lost answer from outside")
        return is_lost

    def before_looking(self, gate):
        self.books.looked(stuck_in(gate))

    def _tally(self, event):
        detail = event.detail
        if event.kind in ("pushed", "requested", "base_merged", "report_posted", "workspace_removed"):
            self.world.note("outcomes", event.kind)
        elif event.kind == "stuck":
            self.world.note("outcomes", f"stuck: {detail.get('code') or detail['reason']}")
        elif event.kind == "closed":
            self.world.note("outcomes", f"issue {detail['outcome']}")
        elif event.kind == "moved" and detail.get("cause"):
            self.world.note("outcomes", f"round for {detail['cause']}")

    def _liveness(self, process):
        if process.space != _host():
            return None
        return Liveness.RUNNING if any(each.id == process for each in self.running) else Liveness.GONE

    @contextmanager
    def _locked(self, path, seconds):
        """A wait in the kernel would never give the holder its turn."""
        while path in self._held:
            if not seconds:
                raise StayedLocked
            processes.pause()
        self._held.add(path)
        try:
            yield
        finally:
            self._held.remove(path)


def _host():
    return process.host if (process := processes.current()) else "here"
