"""One landing: people and outages come between any two calls of two `work`s, which crash. Then the morning."""

from functools import partial

from wipgate.adapters import InputError

from ..world import require
from . import people
from .books import issue_of
from .site import LandingSite
from .work import EDITS, stuck_in

STEPS = 1000
RUNNING_MAX = 4
WAYS = ("dabbles", "idles", "asks", "fails")
OUTAGES = ("all", "git", "checks", "reviews", "issues", "receiver", "refusals")
# Longer than any claim, delay or rest. A wait that makes a task stuck takes some more of these.
PAUSE_SECONDS, WAIT_SECONDS = 1000, 90_000
RESTLESS_MAX = 100

# How often each is the next to act.
TASKS = {"sync": 4, "develop": 4, "publish": 1, "alert": 1}
PEOPLE = {
    people.end_checks: 20,
    people.file_issue: 8,
    people.review: 8,
    people.comment: 3,
    people.label_anew: 1.5,
    people.push: 1.5,
    people.move_base: 1.5,
    people.flap: 1.5,
    people.edit_issue: 1,
    people.drop_issue: 0.7,
    people.end_request: 0.7,
}


def play(world, location, steps=STEPS):
    """Raises `Broken` at the first invariant that does not hold."""
    world.tick = 0.300001
    with LandingSite(world, location) as site:
        weights = [weight * world.pick(0.3, 1, 1, 3) for weight in PEOPLE.values()]
        bad_luck = site.bad_luck = world.pick(0.03, 0.1, 0.3)
        while world.steps < steps:
            if world.chance(0.15):
                _act(site, *world.random.choices(list(PEOPLE), weights))
            elif world.chance(0.025):
                world.pick(_outage, _outage, _jump, _operator)(site)
            elif world.random.randrange(RUNNING_MAX) >= len(site.running):
                (name,) = world.random.choices(list(TASKS), TASKS.values())
                agent = world.pick(*WAYS) if world.chance(bad_luck) else "mends", world.pick(*EDITS)
                site.begin(world.pick(*site.hosts), name, *agent * (name == "develop"))
            else:
                (site.crash if world.chance(bad_luck / 10) else site.go_on)(world.pick(*site.running))
        _morning(site)
        site.audit()
        world.tally["outcomes", "merged by wipgate"] += site.books.merges


def _act(site, person):
    # Within a forge's second, nobody can tell what came first.
    site.clock.advance(seconds=1)
    site.step(person.__name__, partial(person, site.outside, site.world.random))
    site.clock.advance(seconds=1)


def _outage(site):
    """One begins, or all end."""
    world, outside = site.world, site.outside
    part = None if outside.down or outside.refuses else world.pick(*OUTAGES, None, None, None)
    outside.down, outside.refuses = {part} - {None, "refusals"}, part == "refusals"
    if part:
        world.fault(f"outage outside: {part}")


def _jump(site):
    site.jump(site.world.pick(20, 70, 70, 400, 400, 4000, 20_000))


def _operator(site):
    for task, _ in sorted(stuck_in(site.gate))[:1]:
        options = site.world.pick({}, {}, {"feedback": "Try again."}, None)
        site.step("step in", partial(_give_up, site, task) if options is None else partial(_retry, site, task, options))


def _retry(site, task, options):
    try:
        site.gate.retry(task, **options)
    except InputError as error:
        require(error.code in ("wrong_phase", "job_out"), f"a retry is refused: {error}")
    else:
        site.books.retried(task)


def _give_up(site, task):
    """Its request goes too. If that has landed, a sync will say so."""
    pulls = [each for each in site.outside.pulls.values() if each.issue == issue_of(task)]
    if sum(each.merged for each in pulls) == site.books.closed[task, "merged"]:
        for pull in pulls:
            pull.closed_at = pull.closed_at or site.outside.now
        site.books.drops[task] += 1
        site.gate.close_task(task, outcome="abandoned")


def _morning(site):
    """Only alerts still fail. Whatever is open waits for a person whom `status` asks, or behind such a task."""
    outside, site.bad_luck, site.strides = site.outside, 0, (8,)
    outside.down, outside.refuses = set(), False
    if site.world.chance(0.7):
        site.step("move_base", partial(people.mend_base, outside))
    while site.running:
        site.go_on(site.world.pick(*site.running))
    for _ in range(RESTLESS_MAX):
        _run_dry(site, PAUSE_SECONDS)
        if site.books.open and not any(_in_need(site)):
            _run_dry(site, WAIT_SECONDS)
        site.books.check_at_rest(outside)
        if not site.books.open:
            return
        stuck, awaiting = _in_need(site)
        require(stuck or awaiting, f"nothing moves and nobody is asked, but these are open: {site.books.open}")
        for task in stuck:
            site.step("step in", partial(_give_up, site, task), task)
        for task in awaiting:
            site.step("step in", partial(_approve_or_merge, site, task), task)
    require(False, f"these never end, though a person does all that is asked: {site.books.open}")


def _in_need(site):
    status = site.gate.status().tasks
    return [each.task for each in status.attention], [each.task for each in status.awaiting_review]


def _approve_or_merge(site, task):
    outside = site.outside
    (pull,) = (each for each in outside.open_pulls() if each.issue == issue_of(task))
    against, _ = site.books.against_merging(outside, pull.number)
    require({"unasked", "opposed", "unapproved"} & {*against}, f"{task} waits for a person, and needs none")
    if "unasked" in against:
        outside.land(pull.number, pull.head)
    else:
        for writer in people.WRITERS:
            outside.review(pull.number, writer, "approved", outside.now)


def _run_dry(site, seconds):
    """Until neither work nor so much time moves anything."""
    has_waited = False
    for _ in range(RESTLESS_MAX):
        began = site.world.steps
        _act(site, people.end_checks)
        _do(site, "here", "sync")
        for host in site.works:
            _do(site, host, "develop")
        if not has_waited:
            _alert_with_bad_luck(site)
        _do(site, "here", "alert")
        is_quiet = site.last_news <= began
        if is_quiet and has_waited:
            return
        if has_waited := is_quiet:
            site.clock.advance(seconds=seconds)
    require(False, f"wipgate never comes to rest on {site.books.open}")


def _alert_with_bad_luck(site):
    """Most tasks get stuck only in the morning, and their alerts must meet faults too."""
    for bad_luck, down in (0, {"receiver"}), (0.5, set()):
        site.bad_luck, site.outside.down = bad_luck, down
        _do(site, site.world.pick(*site.hosts), "alert", True)
    site.bad_luck = 0


def _do(site, *call):
    process = site.begin(*call)
    while not process.has_ended:
        site.go_on(process)
