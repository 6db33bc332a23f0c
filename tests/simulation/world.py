"""What every part of one episode shares: its chance, its clock and its tally."""

import random
from collections import Counter, deque

from wipgate.adapters import WipgateError
from wipgate.adapters.testing import Clock

REPOSITORIES = ("acme/api", "acme/web", "acme/docs")


class World:
    def __init__(self, seed, folder, tally=None):
        self.random, self.clock, self.folder = random.Random(seed), Clock(), folder
        self.tally = Counter() if tally is None else tally
        self.trace = deque(maxlen=30)
        self.steps, self.tick = 0, 1

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def note(self, group, kind):
        self.tally[group, str(kind)] += 1

    def step(self, kind, *details):
        self.steps += 1
        self.clock.advance(seconds=self.tick)
        self.note("steps", kind)
        self.trace.append((self.steps, kind, *details))

    def fault(self, kind):
        self.note("faults", kind)
        self.trace.append((self.steps, f"fault: {kind}"))

    def attempt(self, refusal, call, *arguments, **options):
        """The call's result. It must be refused with just that code, or not at all if `refusal` is None."""
        try:
            result = call(*arguments, **options)
        except WipgateError as error:
            expect(error.code, refusal, f"the refusal ({error})")
            self.note("refusals", error.code)
            return None
        expect(None, refusal, "the refusal")
        return result


class Broken(AssertionError):
    """An invariant does not hold."""


def require(holds, invariant):
    if not holds:
        raise Broken(invariant)


def expect(found, expected, what):
    if found != expected:
        raise Broken(f"{what}: wipgate has {found!r}, the books have {expected!r}")
