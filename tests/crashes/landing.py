"""A round whose writers admit issues, publish, land and alert. The forge and the books are the simulation's."""

import fcntl
import json
import os
import pickle
import random
import signal
import time
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta

from wipgate.adapters import Gate

from .fuse import Fuse, shared_numbers
from .kills import kill
from .record import audited
from simulation.landing import people
from simulation.landing.books import task_of
from simulation.landing.outside import Outside
from simulation.landing.stand_ins import Api, standing_in
from simulation.landing.work import EDITS, Work, configuration, landing_settings, stuck_in
from support import NOW
from support.pools import until

ACKNOWLEDGEMENTS = ("issued", "developed", "published", "landed", "alerted")
SETTINGS = landing_settings("green")
WRITES_MAX = 40
# Longer than any claim, delay or rest.
PAUSE_SECONDS = 1000
PEOPLE = {people.end_checks: 12, people.file_issue: 4, people.review: 3, people.comment: 1}


class Line:
    """The outside is in a file, so a call to it is done whole or not at all. Each takes half a second."""

    def __init__(self, folder):
        self._file, self._skipped, self._began = folder / "outside", shared_numbers(1), time.monotonic()
        self._file.write_bytes(pickle.dumps(Outside(SETTINGS)))

    def clock(self):
        return NOW + timedelta(seconds=time.monotonic() - self._began, milliseconds=self._skipped[0])

    def skip(self, seconds):
        self._skipped[0] += round(1000 * seconds)

    @contextmanager
    def reach(self):
        with open(self._file.with_suffix(".lock"), "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            self.skip(0.5)
            outside = pickle.loads(self._file.read_bytes())
            outside.tracker.now = self.clock()
            yield outside
            (draft := self._file.with_suffix(".new")).write_bytes(pickle.dumps(outside))
            draft.replace(self._file)

    def pause(self):
        pass

    def has_acted(self):
        return False

    def before_looking(self, _):
        pass


class Shift:
    """One process of a `work`, and the people who act between its calls."""

    def __init__(self, gate, line, folder, chance, tell):
        self._work, self._line, self._chance, self._tell = Work(gate, line, folder / "root"), line, chance, tell

    def turn(self, fuse):
        with self._line.reach() as outside:
            self._chance.choices(list(PEOPLE), PEOPLE.values())[0](outside, self._chance)
        (call,) = self._chance.choices([self.sync, self.develop, self.publish, self.alert], [4, 4, 1, 2])
        fuse.enter(call.__name__)
        call()

    def sync(self):
        synced = self._work.sync()
        for each in synced.issues:
            if each.change == "admitted":
                self._tell("issued", each.task)
        for each in synced.tasks:
            if each.found == "merged":
                self._tell("landed", each.task)

    def develop(self):
        if job := self._work.develop(self._chance.choice(["mends"] * 3 + ["asks"]), self._chance.choice(EDITS)):
            self._tell("developed", job)

    def publish(self):
        for each in self._work.publish():
            if each.effect == "request" and not each.problem:
                self._tell("published", each.task.name, each.task.link.pull_request)

    def alert(self):
        if self._work.alert(flush=True):
            self._tell("alerted")


def die_after_each_request():
    """A fuse burns from a write, so it seldom ends between the forge's taking a request and the record of that."""
    post, judge = Api.post, os.getpid()

    def fatal(*given, **named):
        reply = post(*given, **named)
        if os.getpid() != judge:
            os.kill(os.getpid(), signal.SIGKILL)
        return reply

    Api.post = fatal


@contextmanager
def _set_up(location, folder, name):
    (folder := folder / f"{name}-{os.urandom(4).hex()}").mkdir()
    with Gate.open(location, clock=(line := Line(folder)).clock) as gate:
        gate.configure(configuration(SETTINGS))
    with standing_in(line):
        yield line, folder


def warm_up(location, folder, spans):
    fuse = Fuse(random.Random(0), shared_numbers(2), spans, 1)
    fuse._light = lambda _: None
    with _set_up(location, folder, "warm") as (line, folder), Gate.open(location, clock=line.clock) as gate:
        shift = Shift(gate, line, folder, random.Random(0), lambda *_: None)
        for turn in range(50):
            # The first times have the imports in them.
            if turn == 20:
                fuse.attach(gate._store)
            shift.turn(fuse)


def play(location, folder, seed, kills, spans):
    """Gives the record, and the call and stage in which each writer died."""
    with _set_up(location, folder, "landing") as (line, folder):

        def live(chance, whereabouts, pipe, _):
            gate, fuse = Gate.open(location, clock=line.clock), Fuse(chance, whereabouts, spans, WRITES_MAX)
            fuse.attach(gate._store)
            shift = Shift(gate, line, folder, chance, lambda *event: os.write(pipe, f"{json.dumps(event)}\n".encode()))
            while True:
                shift.turn(fuse)

        events, deaths = kill(seed, kills, live)
        with Gate.open(location, clock=line.clock) as gate:
            judge_told(gate, events)
            judge_the_morning(gate, line, Work(gate, line, folder / "root"))
    return events, deaths


def judge_told(gate, events):
    known, _, _ = audited(gate)
    ended = {job.id for task in known.values() for job in task.dispatches if job.end}

    def is_kept(event):
        match event:
            case ["issued", task]:
                return task in known
            case ["developed", dispatch]:
                return dispatch in ended
            case ["published", task, number]:
                return task in known and known[task].workspace.requested and known[task].link.pull_request == number
            case ["landed", task]:
                return task in known and known[task].closures
        return True

    lost = [event for event in events if not is_kept(event)]
    assert not lost, f"acknowledged and lost: {lost}"
    twice = [task for task, count in Counter(each[1] for each in events if each[0] == "issued").items() if count > 1]
    assert not twice, f"admitted twice: {twice}"


def judge_the_morning(gate, line, work):
    """A new `work` needs no help to finish what the dead have left. Only what waits for a person stays open."""

    def has_run_dry():
        before = len(list(gate.events(limit=100_000)))
        line.skip(PAUSE_SECONDS)
        with line.reach() as outside:
            outside.end_ci()
        work.sync()
        while work.develop():
            pass
        work.alert(flush=True)
        is_busy = any(each.jobs for each in gate.status().tasks.holders)
        return not is_busy and len(list(gate.events(limit=100_000))) == before

    until(has_run_dry)
    status, (_, _, told) = gate.status().tasks, audited(gate)
    with line.reach() as outside:
        books = outside.books
        for event in told:
            if event.kind == "stuck":
                books.may_have_looked(event.task, event.detail["reason"])
            books.read(event)
        books.looked(stuck_in(gate))
        books.check_at_rest(outside)
    asked = {each.task for each in (*status.attention, *status.awaiting_review)}
    turns = {name for name in books.open if (seen := gate.show(name).landing) and seen.waits_for in asked}
    silent = {task_of(each.issue) for each in outside.open_pulls()} - asked - turns
    assert not silent, f"these requests wait for nothing: {silent}"
    assert asked or not books.open, f"nobody is asked, but these are open: {books.open}"
