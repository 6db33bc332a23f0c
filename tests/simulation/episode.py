"""One day: a fresh store, some hundred steps with faults, and the drain."""

from dataclasses import dataclass

from .actors import CAST
from .drain import drain
from .factory import Factory
from .yard import Run

STEPS = 400
ACTORS_MAX = 8
CRASH, LOST_CALL, LOST_ANSWER, REPEAT, LATE_REPEAT = 0.03, 0.02, 0.02, 0.03, 0.03
# A process makes these itself, and they end with it: no network loses or repeats them.
LOCAL = frozenset({"arrive", "look", "leave", "observe", "jump", "push", "edit_policy"})


@dataclass(eq=False)
class Actor:
    script: object
    answer: object = None
    run: Run | None = None


def play(world, location, steps=STEPS):
    """Raises `Broken` at the first invariant that does not hold."""
    with Factory(world, location) as factory:
        factory.do(factory.configure, factory.books.limits)
        # Each episode has its own mix, so that what is rare on average is common in some.
        actors, weights = [], [weight * world.pick(0.2, 1, 1, 4) for weight in CAST.values()]

        def spawn(script):
            actors.append(Actor(script))

        while world.steps < steps:
            if world.random.randrange(ACTORS_MAX) >= len(actors):
                (role,) = world.random.choices(list(CAST), weights)
                spawn(role(factory, spawn))
            actor = world.pick(*actors)
            if not _turn(factory, actor, spawn):
                actors.remove(actor)
        drain(factory)
        factory.audit()


def _turn(factory, actor, spawn):
    """False once the actor is gone."""
    world = factory.world
    if world.chance(CRASH):
        world.fault(f"crash of {actor.script.__name__}")
        if actor.run in factory.yard.living:
            world.fault(f"lease dropped by a {'holder' if actor.run.holds else 'waiter'}")
            factory.do(factory.yard.kill, actor.run)
        return False
    try:
        call = actor.script.send(actor.answer)
    except StopIteration:
        return False
    actor.answer = None
    if call is None:
        return True
    if call[0].__name__ in LOCAL:
        actor.answer = factory.do(*call)
        actor.run = actor.answer if isinstance(actor.answer, Run) else actor.run
    else:
        actor.answer = _deliver(factory, call, spawn)
    return True


def _deliver(factory, call, spawn):
    world = factory.world
    if world.chance(LOST_CALL):
        world.fault("lost call")
        return None
    answer = factory.do(*call)
    if world.chance(REPEAT):
        world.fault("repeated call")
        answer = factory.do(*call)
    if world.chance(LATE_REPEAT):
        spawn(echo(world, call))
    if world.chance(LOST_ANSWER):
        world.fault("lost answer")
        return None
    return answer


def echo(world, call):
    for _ in range(world.random.randint(0, 10)):
        yield None
    world.fault("call repeated late")
    yield call
