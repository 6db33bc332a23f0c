"""Random tasks and facts for the pure core. A task is made by the real transitions, so each one is reachable."""

from datetime import timedelta

from hypothesis import strategies as st

from wipgate.policy import Snapshot, parse_config, readiness, tasks
from wipgate.policy._readiness.executor import ExecutorRecord, Liveness, Probe, ProcessId, Session
from wipgate.policy._tasks.inputs import Binding
from wipgate.policy.readiness import Facts, Reading, Worktree
from wipgate.policy.tasks import BoundFile, Checkout, Hold, Inputs, Profile, Task

from support import NOW, limits

CONFIG = parse_config(limits(2, 2, worker_kinds=[{"name": "quick"}, {"name": "deep"}])).unwrap()
POLICY, CONTRACT, REPORT = (BoundFile(name, "same") for name in ["policy", "contract", "report"])
LOCAL, OTHER = Binding("local", ("here",)), Binding("herdr", ("there",))
MERGED = tasks.close(Task("first"), outcome="merged", now=NOW).unwrap()


def executor(binding=LOCAL, **seen):
    process = ProcessId("here", 7, 1.0)
    record = ExecutorRecord(
        name="default", process=process, lease="x", binding=binding, first_binding=LOCAL, beat_at=NOW
    )
    return Probe(record=record, **{"process": Liveness.RUNNING, "lease_held": True, "contains_caller": True} | seen)


PROVED = {
    "now": NOW,
    "snapshot": Snapshot.of(),
    "config": CONFIG,
    "digests": {"policy": "same", "contract": "same", "report": "same"},
    "worktree": Worktree("head", clean=True),
    "dependencies": {"first": MERGED},
    "quota": [Reading("quick", 5, NOW), Reading("deep", 9, NOW)],
    "executors": {"default": executor()},
}
DOUBTS = [
    {"snapshot": Snapshot.of([("a", "acme/api", False), ("b", "acme/api", False)])},
    {"config": None},
    *({"digests": PROVED["digests"] | {name: now}} for name in PROVED["digests"] for now in ["other", None]),
    *({"worktree": tree} for tree in [None, Worktree("moved", clean=True), Worktree("head", clean=False)]),
    *({"dependencies": known} for known in [{}, {"first": Task("first")}]),
    *(
        {"quota": [Reading(kind, left, at) for kind in ["quick", "deep"]]}
        for left, at in [(0, NOW), (5, NOW + timedelta(1))]
    ),
    {"hold": Hold("Paused.", NOW)},
    {"generation": 99},
    {"executors": {}},
    {"executors": {"default": executor(OTHER)}, "session": Session(answered=True, binding=OTHER)},
    *({"executors": {"default": executor(**{fact: None})}} for fact in ["process", "lease_held", "contains_caller"]),
    {"executors": {"default": executor(contains_caller=False)}},
]
doubts = st.lists(st.sampled_from(DOUBTS), max_size=2)


def facts(*doubted):
    return Facts(**PROVED | {name: value for doubt in doubted for name, value in doubt.items()})


def inputs(profile=Profile.FULL):
    return Inputs(
        policies=(POLICY,), contract=CONTRACT, checkout=Checkout("checkout"), profile=profile, after=("first",)
    )


def admitted(profile=Profile.FULL, name="t"):
    return tasks.admit(Task(name), repository="acme/api", now=NOW, inputs=inputs(profile)).unwrap()


def start(task, *doubted, **request):
    id = f"d-{sum(len(life.dispatches) for life in (task, *task.earlier))}"
    return readiness.start(task, facts(*doubted), dispatch=id, **request)


def report(task, dispatch, verdict="pass"):
    return tasks.report(task, dispatch, REPORT, verdict=verdict, now=NOW, head="head")


def work(task, verdict="pass"):
    """Do the task's next job."""
    return start(task).bind(lambda started: report(started[0], started[1].dispatch, verdict))


def _latest(task):
    return task.dispatches[-1].id if task.dispatches else "none"


ACTIONS = {
    "pass": work,
    "pass again": work,
    "pass once more": work,
    "block": lambda task: work(task, "blocking"),
    "reserve": lambda task: start(task).map(lambda started: started[0]),
    "apply": lambda task: tasks.settle(task, _latest(task), "applied", now=NOW),
    "drop": lambda task: tasks.settle(task, _latest(task), "not_sent", now=NOW),
    "lose": lambda task: tasks.give_up(task, _latest(task), now=NOW),
    "enroll": lambda task: tasks.enroll(task, f"e-{len(task.enrollments)}", dispatch=_latest(task), now=NOW),
    "read back": lambda task: tasks.readback(task, task.stage, evidence="Seen.", now=NOW),
    "escalate": lambda task: tasks.escalate(task, code="stuck", now=NOW),
    "retry": lambda task: tasks.retry(task, now=NOW),
    "close": lambda task: tasks.close(task, outcome="abandoned", now=NOW),
    "admit again": lambda task: tasks.admit(task, repository=None, now=NOW, inputs=inputs(), again=True),
}


def walk(task, actions):
    for action in actions:
        task = ACTIONS[action](task).value_or(task)
    return task


walked_tasks = st.builds(
    walk, st.builds(admitted, st.sampled_from([*Profile, None])), st.lists(st.sampled_from(list(ACTIONS)), max_size=7)
)
