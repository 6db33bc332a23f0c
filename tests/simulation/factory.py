"""The parts of one factory, and the step: one call, and then every check."""

from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

from wipgate.adapters import Gate, Pools
from wipgate.adapters._store import tasks

from .books import Books, Order
from .chronicle import Chronicle
from .desk import Desk
from .fleet import Fleet
from .limits import draw_limits
from .world import REPOSITORIES, expect
from .yard import Yard

# These cannot change the store.
OUTSIDE = frozenset({"observe", "fire", "push", "edit_policy", "jump"})
# `check` reads the whole history, which after every change would take most of the time.
CHANGES_A_CHECK = 20


class Site(ExitStack):
    """A store, with a gate for those who work and another for the checks. A subclass has `books` and `compare`."""

    def __init__(self, world, location):
        super().__init__()
        self.world, self._chronicle, self._changes = world, Chronicle(world.clock), 0
        # To decode the same records again would take a fifth of the time. Each new text is still decoded.
        self.enter_context(patch.object(tasks, "read", cache(tasks.read)))
        self.gate = self.enter_context(Gate.open(location, clock=world.clock))
        self._auditor = self.enter_context(Gate.open(location, clock=world.clock))

    def do(self, action, *arguments):
        self.world.step(action.__name__, *arguments)
        result = action(*arguments)
        if action.__name__ not in OUTSIDE:
            with self._auditor._store.read() as transaction:
                rows = transaction.query("SELECT name, repository, standing = 2 FROM tasks WHERE standing > 0")
                flying = {name: (home, bool(late)) for name, home, late in rows}
                expect(flying, self.books.in_flight(), "the tasks in flight")
                self.compare(transaction)
                self._changes += self._chronicle.compare(transaction)
            if self._changes >= CHANGES_A_CHECK:
                self.audit()
        return result

    def audit(self):
        found, self._changes = self._auditor.check(), 0
        expect((found.problems, found.tasks), ((), len(self.books.tasks)), "the problems and tasks of check")

    def jump(self, seconds):
        self.world.fault("clock jumps back" if seconds < 0 else "clock jumps ahead")
        self.world.clock.advance(seconds=seconds)


class Factory(Site):
    """By day: foremen name the tasks that they start, beside builds and fires."""

    def __init__(self, world, location):
        super().__init__(world, location)
        self.orders = _draw_orders(world)
        self.pools = self.enter_context(Pools.open(location, clock=world.clock))
        self.books = Books(world.clock, draw_limits(world, self.orders))
        self.desk = Desk(world, self.gate, self.books, self.orders)
        self.yard, self.fleet = Yard(world, self.pools, self.books), Fleet(world)
        self.enter_context(self.fleet.standing_in())
        self.callback(lambda: [self.yard.kill(run) for run in list(self.yard.living)])

    def configure(self, limits):
        self.gate.configure(limits.document(self.world.folder), allow_removal=True)
        self.books.limits = limits
        self.yard.limits_changed()

    def observe(self):
        status = self.gate.status()
        self.desk.compare_status(status)
        self.yard.compare_status(status)
        return status

    def compare(self, transaction):
        self.yard.compare(transaction)


def _draw_orders(world):
    orders = {}
    for name in (f"t-{number}" for number in range(world.pick(2, 4, 6, 8))):
        after = (world.pick(*orders),) if orders and world.chance(0.15) else ()
        profile = world.pick(None, None, "bounded", "full")
        orders[name] = Order(name, world.pick(*REPOSITORIES), profile, world.chance(0.2), after)
    return orders
