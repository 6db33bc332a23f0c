"""One night: `work` takes jobs while workers fail, wrappers die and people meddle. Then the morning."""

from wipgate.adapters._gate.queueing import read_idleness
from wipgate.policy._queue import Selection

from ..books import READBACKS
from ..limits import KINDS
from ..world import REPOSITORIES, expect, require
from .crew import WAYS
from .office import Office
from .watch import SLOW_RUN_SECONDS

STEPS = 400
OPEN_MAX = 8
EVERYTHING = Selection()
# Longer than any delay, pause, window or timed hold.
LONG_SECONDS = 10_000


def play(world, location, steps=STEPS):
    """Raises `Broken` at the first invariant that does not hold."""
    # No span is a whole number of these, so no step falls on the very microsecond at which one ends.
    world.tick = 1.00001
    with Office(world, location) as office:
        office.do(office.configure)
        weights, bad_luck = [weight * world.pick(0.5, 1, 1, 2) for weight in CAST.values()], world.pick(0.1, 0.3, 0.6)
        while world.steps < steps:
            (actor,) = world.random.choices(list(CAST), weights)
            if call := actor(office, bad_luck):
                office.do(*call)
        _morning(office)
        office.audit()


def work(office, _):
    world = office.world
    filters = {"repositories": [world.pick(*REPOSITORIES)]}, {"roles": ["reviewer"]}, {"kinds": [world.pick(*KINDS)]}
    selection = Selection(**world.pick(*filters)) if world.chance(0.25) else EVERYTHING
    return office.crew.take, selection, world.pick(None, "failure", "exit"), "here" if world.chance(0.85) else "there"


def worker(office, bad_luck):
    world, crew = office.world, office.crew
    if not crew.wrappers:
        return None
    job, cost = world.pick(*crew.wrappers), world.pick(None, 0, 1, 2, 7)
    if way := office.outages.get(job.kind) or office.books.tasks[job.task].curse:
        return crew.end_by, job, way, cost
    if world.chance(bad_luck):
        return crew.end_by, job, world.pick("failed", *WAYS), cost
    return crew.finish, job, "succeeded", world.pick(*["pass"] * 6, "blocking", None), cost


def maintainer(office, _):
    """Brings new tasks, and lands those that are done."""
    if len(tasks := _open(office)) < office.world.random.randint(2, OPEN_MAX):
        return (office.admit,)
    name = office.world.pick(*tasks)
    if tasks[name].phase == "exception":
        return office.world.pick((office.retry, name), (office.close_task, name, "abandoned"))
    if any(office.books.tasks[each].outcome == "abandoned" for each in tasks[name].order.after):
        return office.close_task, name, "abandoned"
    return _landing(office, name, office.world.pick("open", "merged", "merged", "closed"))


def operator(office, _):
    """Does one thing, at any moment, whether or not it makes sense."""
    world, crew, holds = office.world, office.crew, office.books.holds
    choices = [
        (office.observe,),
        (office.configure,),
        (office.sync,),
        (office.jump, world.pick(20, 60, 600, 7200, 90_000)),
        world.pick((office.quota, world.pick(*KINDS), 0, world.pick(None, 20)), (office.quota, world.pick(*KINDS), 5)),
        (office.outage, world.pick(*KINDS), world.pick("failed", "quota", None, None, None)),
        (office.resume_kind, world.pick(*KINDS)),
    ]
    if tasks := _open(office):
        name = world.pick(*tasks)
        choices += [
            (office.hold, world.pick(None, name, name, *REPOSITORIES), world.pick("a", "b"), world.pick(None, 5, 30)),
            (office.allow, name, world.pick(10, 300)),
            (office.rearrange, name, world.pick(-1, 0, 9), world.pick("docs", "tests")),
            (office.close_task, name, world.pick("merged", "abandoned")),
        ]
    choices += [(office.resume, *key) for key, until in holds.items() if until is None] * 3
    if crew.jobs:
        job = world.pick(*crew.jobs[-6:])
        choices += [(crew.spend, job, world.pick(0, 3, 9)), (crew.cancel, job)]
    choices += [(crew.give_up, job) for job in crew.working if not job.watched or world.chance(0.2)]
    return world.pick(*choices)


# How often each is the next to act.
CAST = {work: 10, worker: 7, maintainer: 6, operator: 4}


def _open(office):
    return {name: task for name, task in office.books.tasks.items() if not task.outcome}


def _landing(office, name, state):
    task = office.books.tasks[name]
    if task.phase in READBACKS:
        return office.readback, name
    if task.branch and task.jobs:
        request = office.requests.get(name)
        return (office.sync,) if request and request.closed_at else (office.push, name, state)
    is_done = not task.order.profile and any(job.verdict == "pass" for job in task.jobs)
    return (office.close_task, name, "merged") if is_done else None


def _morning(office):
    """Only hopeless tasks still fail. A good one gets done, or waits behind stuck ones, which a person gives up."""
    do, crew = office.do, office.crew
    spared = _spared(office)
    for key in [key for key, until in office.books.holds.items() if until is None]:
        do(office.resume, *key)
    while _run_dry(office):
        stuck = [each.task for each in do(office.observe).tasks.attention]
        require(stuck, f"nothing moves and nothing is stuck, but these are open: {list(_open(office))}")
        escalated = [name for name in spared if office.books.tasks[name].in_exception]
        require(not escalated, f"these good tasks are escalated: {escalated}")
        spared -= set(stuck)
        expect(read_idleness(office.gate._store, EVERYTHING), "troubled", "what `work --until-idle` finds")
        for name in stuck:
            office.world.note("outcomes", "stuck in the morning")
            for job in [job for job in crew.working if job.task == name]:
                do(crew.give_up, job)
            if name in _open(office):
                do(office.close_task, name, "abandoned")
    expect(do(office.observe).tasks.holders, (), "the holders in the morning")
    undone = [name for name in spared if office.books.tasks[name].outcome != "merged"]
    require(not undone, f"these good tasks are not done: {undone}")


def _spared(office):
    """The good tasks on which the night has left nothing that could still end them."""
    hurt = {job.task for job in office.crew.working} | {
        name for name, each in office.requests.items() if each.closed_at
    }
    return {name for name, task in _open(office).items() if not (task.curse or task.in_exception or name in hurt)}


def _run_dry(office):
    """Until neither work nor time moves anything. Gives whether anything is left."""
    do, crew, has_waited = office.do, office.crew, False
    while _open(office) or crew.working:
        working = len(crew.working)
        if job := next(iter(crew.wrappers), None) or do(crew.take, EVERYTHING, "exit"):
            _work_in_the_morning(office, job)
        elif call := next(filter(None, (_landing(office, name, "merged") for name in _open(office))), None):
            do(*call)
        elif has_waited and len(crew.working) == working:
            return True
        else:
            do(office.jump, LONG_SECONDS)
            has_waited = True
            continue
        has_waited = False
    return False


def _work_in_the_morning(office, job):
    if curse := office.books.tasks[job.task].curse:
        office.do(office.jump, SLOW_RUN_SECONDS)
        office.do(office.crew.end_by, job, curse, 1)
        office.crew.watch.ran_slowly(job)
    else:
        office.do(office.crew.finish, job, "succeeded", "pass", 1)
