"""What people and the forge do to a factory at night. Each call is entered in the books too."""

from datetime import timedelta

from wipgate.policy._sync import PullRequest

from ..books import PHASES, Order
from ..factory import Site
from ..limits import KINDS, draw_limits
from ..world import REPOSITORIES, expect
from .books import Breaker, NightBooks, QueuedTask
from .crew import WAYS, Crew
from support.listings import sync_with


class Office(Site):
    """It stands in for the forge too: `requests` has each task's pull request."""

    def __init__(self, world, location):
        super().__init__(world, location)
        self.books = NightBooks(world.clock, None, shared_account=world.chance(0.3))
        self.crew, self.requests = Crew(world, self.gate, self.books), {}
        # How every job ends on each kind that is down.
        self.outages = {}
        self.enter_context(self.crew.standing_in())

    def compare(self, transaction):
        rows = transaction.query("SELECT dispatch FROM attended")
        expect({id for (id,) in rows}, {job.id for job in self.crew.working}, "the jobs whose end is not recorded")

    def observe(self):
        status = self.gate.status(all_tasks=True)
        holders = {each.task: each.phase for each in status.tasks.holders}
        flying = {name: task.phase for name, task in self.books.tasks.items() if task.in_flight}
        expect(holders, flying, "the phases in the status")
        return status

    def configure(self):
        world, limits = self.world, draw_limits(self.world, ())
        upto, span = world.random.randint, lambda: world.pick("1m", "10m", "2h")
        filters = [{}, {}, {"repository": "*"}, {"repository": REPOSITORIES[0]}, {"worker_kind": KINDS[0]}]
        budgets = [
            {"starts": upto(1, 4), "per": span()} | world.pick(*filters),
            {"jobs": upto(1, 3)} | world.pick(*filters, {"role": "reviewer"}),
            {"cost": upto(4, 30), "per": span(), "estimate": upto(1, 4)} | world.pick(*filters, {"role": "developer"}),
            {"cost": upto(8, 40), "per": "task", "estimate": upto(1, 4)},
        ]
        limits.overall = tuple(each + 1 for each in limits.overall)
        limits.budgets = [each for each in budgets if world.chance(0.35)]
        limits.queue = {
            "max_attempts": upto(1, 4),
            "retry_seconds": world.pick(0, 2, 10),
            "breaker_tasks": upto(2, 3),
            "breaker_seconds": world.pick(5, 30),
        }
        kinds = [{"name": kind} | ({"window_group": "team"} if self.books.shared_account else {}) for kind in KINDS]
        sections = {"worker_kinds": kinds, "task_budgets": limits.budgets, "task_queue": limits.queue}
        self.gate.configure(limits.document(world.folder) | sections, allow_removal=True)
        self.books.limits = limits

    def admit(self):
        world, known = self.world, self.books.tasks
        name, repository, profile = (
            f"t-{len(known)}",
            world.pick(*REPOSITORIES),
            world.pick(None, None, "bounded", "full"),
        )
        after = (world.pick(*list(known)[-4:]),) if known and world.chance(0.2) else ()
        branch = f"agent/{name}" if not profile and world.chance(0.4) else None
        place = {"priority": world.pick(0, 0, 1, 5), "lane": world.pick(None, None, "docs"), "branch": branch}
        place["exclude_kinds"] = world.pick((), (), KINDS[:1], KINDS[1:])
        self.gate.admit(name, repository=repository, profile=profile, after=after, **place)
        known[name] = QueuedTask(Order(name, repository, profile, False, after), repository, admitted=True, **place)
        known[name].curse = world.pick(*WAYS) if world.chance(0.2) else None

    def outage(self, kind, way):
        """It begins, or with no `way` it ends."""
        if way:
            self.world.fault("outage")
        self.outages[kind] = way

    def rearrange(self, name, priority, lane):
        self.gate.admit(name, priority=priority, lane=lane)
        self.books.tasks[name].priority, self.books.tasks[name].lane = priority, lane

    def hold(self, scope, name, seconds):
        until = seconds and self.world.clock() + timedelta(seconds=seconds)
        self.gate.hold(**_scoped(scope), reason="Paused.", name=name, until=until)
        self.books.holds[scope, name] = until

    def resume(self, scope, name):
        self.gate.resume(**_scoped(scope), name=name)
        del self.books.holds[scope, name]

    def resume_kind(self, kind):
        self.gate.resume(kind=kind)
        self.books.breakers[kind] = Breaker(suspects=self.books.breakers.get(kind, Breaker()).suspects)
        self.crew.watch.stepped_in(kind=kind)

    def allow(self, name, seconds):
        self.books.allowed[name] = self.gate.allow(name, until=timedelta(seconds=seconds), reason="Urgent.").until

    def quota(self, kind, remaining, seconds=None):
        until = seconds and self.world.clock() + timedelta(seconds=seconds)
        self.gate.quota(kind, remaining=remaining, until=until)
        self.books.note_quota(kind, remaining, until)

    def retry(self, name):
        self.gate.retry(name)
        self.crew.watch.stepped_in(task=name)
        self.books.tasks[name].setbacks.clear()
        self.books.tasks[name].retry()

    def close_task(self, name, outcome):
        self.gate.close_task(name, outcome=outcome)
        self.books.tasks[name].outcome = outcome

    def readback(self, name):
        task = self.books.tasks[name]
        self.gate.readback(name, task.phase, evidence="Done.")
        if task.phase == PHASES[-1]:
            task.outcome = "merged"
        else:
            task.stage = PHASES[PHASES.index(task.phase) + 1]

    def push(self, name, state):
        """The task's pull request is opened, merged or closed."""
        now, had = self.world.clock(), self.requests.get(name)
        self.requests[name] = PullRequest(
            number=had.number if had else len(self.requests) + 1,
            branch=self.books.tasks[name].branch,
            base="main",
            fork=False,
            draft=False,
            title=name,
            created_at=had.created_at if had else now,
            updated_at=now,
            merged_at=now if state == "merged" else None,
            closed_at=None if state == "open" else now,
        )

    def sync(self):
        sync_with(self.gate, self.requests.values())
        for name, request in self.requests.items():
            if (task := self.books.tasks[name]).outcome:
                continue
            if request.closed_at is None:
                task.recorded.add(("reviewer", 0))
            elif request.merged_at or not any(job.watched for job in task.jobs_out):
                task.outcome = "merged" if request.merged_at else "abandoned"
                self.world.note("outcomes", f"{task.outcome} by sync")


def _scoped(scope):
    return {"repository": scope} if scope in REPOSITORIES else {"task": scope}
