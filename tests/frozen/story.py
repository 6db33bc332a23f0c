"""A day in a small factory, in which every field of a stored record comes to be used. It runs in the working folder."""

import json
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from wipgate.adapters import Gate, MustWait, Pools
from wipgate.policy._sync import PullRequest

from . import shop
from support import limits
from support.factory import commit, git
from support.listings import sync_with

# The shop has the two hours before.
START = datetime(2025, 1, 6, 9, tzinfo=UTC)
API, WEB = "acme/api", "acme/web"
EXCEPTION = {"task": "hotfix", "until": "2025-01-07T18:00:00+01:00", "reason": "Outage in Zürich."}
TRIGGER = {"onPush": True, "branches": ["main", "!wip/*"], "atTimes": ["03:00"], "activeWithin": "7d", "onTag": True}
SECTIONS = {
    "worker_kinds": [{"name": "swift", "window_group": "plan"}, {"name": "steady"}, {"name": "spare"}],
    "executor": {
        "maxConcurrent": 2,
        "maxConcurrentPerRepository": 1,
        "maxConcurrentPullRequestTargets": 3,
        "maxConcurrentPullRequestTargetsPerRepository": 2,
    },
    "pools": {"gpu": {"global": 2, "per_repository": 2}},
    "builds": {
        "test": {"buildCommand": "make test", "trigger": TRIGGER, "image": "python"},
        "review": {"buildCommand": "./review.sh", "trigger": {"onPullRequestTarget": True}},
    },
    "freshness_receipts_path": "receipts.jsonl",
    "task_queue": {"max_attempts": 2, "retry_seconds": 3600, "breaker_tasks": 2, "breaker_seconds": 0.5},
    "task_landing": shop.LANDING,
    "task_budgets": [
        {"starts": 500, "per": "1h"},
        {"jobs": 40, "role": "reviewer"},
        {"cost": "99.50", "per": "24h", "estimate": 0.25, "repository": "*"},
        {"cost": 600, "per": "task", "estimate": 2},
        {"tokens": 40_000_000, "per": "5h", "estimate": 5000, "worker_kind": "steady"},
    ],
}
JOB = {
    "limit": 6,
    "max_seconds": 240,
    "check_limit": 8,
    "dry_run": False,
    "forge_base": "https://forge.example",
    "forge_owner": "acme",
    "expected_instance_label": "mirror",
    "receipts_path": "receipts.jsonl",
    "definition_id": "index",
    "definition_version": "0.1",
    "sla": "48h",
}
HUB_PATHS = {"identity": "/who", "repositories": "/all", "snapshot": "/r/{slug}", "reconcile": "/r/{slug}/sync"}
HUB = {"api_base": "https://hub.example", "hub_paths": HUB_PATHS, "token_file": "token", "fire_id": "f", "redo": [API]}
CONFIGS = [
    limits(40, 40, freshness=JOB | HUB, **SECTIONS),
    limits(
        35,
        29,
        repositories={WEB: (2, 1), "*": (12, 8)},
        exceptions=[EXCEPTION],
        freshness=JOB | {"mirror": "mirror", "command": ["true"]},
        **SECTIONS,
    ),
]


def tell(store, clock, wipgate):
    """`wipgate(*words)` runs a command in this process, under the same clock."""
    with Gate.open(store, clock=clock) as gate, Pools.open(store, clock=clock) as pools:
        gate.configure(CONFIGS[0])
        _stacked(gate, clock)
        shop.tell(gate, clock)
        assert clock.now < START
        clock.now = START
        _tasks(gate, wipgate)
        shop.alert(gate)
        _runs(pools, wipgate)


def _stacked(gate, clock):
    """A task is merged into a branch whose request is closed, reopened and merged."""
    with gate.dispatch("stacked", repository=API, branch="top"):
        pass
    at = clock()
    shared = {"fork": False, "draft": False, "title": "Work", "created_at": at, "updated_at": at}
    own = PullRequest(number=2, branch="top", base="bottom", merged_at=at, closed_at=at, **shared)
    for closed_at, merged_at in [(at, None), (None, None), (at, at)]:
        carrier = PullRequest(
            number=1, branch="bottom", base="main", merged_at=merged_at, closed_at=closed_at, **shared
        )
        sync_with(gate, [carrier, own])


def _tasks(gate, wipgate):
    for name in ("policy.md", "contract.json", "report.md"):
        Path(name).write_text(json.dumps(name))
    checkout = Path("checkout").absolute()
    if not checkout.exists():
        checkout.mkdir()
        git(checkout, "init", "--quiet")
        commit(checkout, "one")

    def job(task, verdict=None, **request):
        with gate.dispatch(task, **request) as step:
            pass
        if verdict:
            gate.report(step.dispatch, "report.md", verdict=verdict)
        return step.dispatch

    wipgate("supervise", "--name", "night", "--", "true")
    gate.quota("swift", remaining=41.5)
    gate.quota("spare", remaining=0, until=timedelta(hours=5))

    job("merged", repository=API, branch="feature/ü", pull_request=7)
    gate.close_task("merged", outcome="merged")
    job("again", repository=API)
    gate.close_task("again", outcome="abandoned")
    gate.admit("again", again=True, repository=WEB)

    inputs = {"policies": ["policy.md"], "contract": "contract.json", "checkout": checkout, "after": ["merged"]}
    gate.admit(
        "phased",
        repository=API,
        executor="night",
        profile="full",
        exclude_kinds=["spare"],
        specialists=["db"],
        **inputs,
    )
    gate.evidence("phased", "db", "report.md")
    for verdict in ("pass", "blocking", "pass", "pass", "pass", "pass"):
        job("phased", verdict)
    gate.readback("phased", "merge", evidence="Merged as #8.")

    gate.admit("planned", repository=API, profile="bounded")
    job("planned", "pass")
    gate.admit("stuck", repository=API, profile="full")
    gate.give_up(job("stuck"))
    gate.escalate("stuck", code="needs_a_person")

    _queue(gate, wipgate)
    gate.configure(CONFIGS[1])
    job("working", repository=WEB, worker="agent-7")
    review = job("working", role="reviewer#api", fix_round=1)
    gate.start("reserved", repository=API)
    gate.launch(gate.start("sending", repository=API).dispatch)
    gate.settle(gate.start("unsure", repository=API).dispatch, "sent_but_not_started")
    gate.settle(gate.start("unsent", repository=API).dispatch, "not_sent")
    gate.record("legacy", role="tester", repository=API, fix_round=2)
    gate.close_task("legacy", outcome="merged")
    gate.enroll("legacy")
    gate.resolve(gate.enroll("working", dispatch=review))
    gate.register("später", repository=API)
    gate.admit("hotfix", repository=WEB)
    gate.admit("paused", repository=API)
    gate.hold("paused", reason="Ask the owner's team.")
    gate.hold("paused", reason="Until the audit.", name="audit", until=timedelta(days=2))
    gate.hold("später", reason="For a while.", until=timedelta(hours=3))
    gate.hold(reason="A deploy.", repository="acme/docs", name="deploy", until=timedelta(hours=1))
    gate.allow("urgent", until=timedelta(hours=1), reason="An outage.")
    gate.hold(reason="The night's freeze.")


def _queue(gate, wipgate):
    """Each task is alone in a repository, so that the queue takes no other."""

    def admit(task, **inputs):
        gate.admit(task, repository=f"queue/{task}", **inputs)
        return {"repositories": [f"queue/{task}"], "kinds": ["steady"]}

    admit("worked", priority=5, lane="docs", brief="Mend the login.")
    report = """echo '{"verdict": "pass", "report": "Fine.", "cost": 0.1, "tokens": 70}' > "$WIPGATE_RESULT" """
    options = ["--repo", "queue/worked", "--max-seconds", "3600", "--close-on", "exit", "--logs", "logs"]
    wipgate("work", "--until-idle", *options, "--", "sh", "-c", report)
    with gate.job(**admit("cancelled")) as job:
        gate.report(job.dispatch, text="Half done.", verdict="pass")
        gate.cancel(job.dispatch)
    with gate.job(**admit("deferred")) as job:
        job.defer()
    for task in ("failed", "outage", "trial"):
        with suppress(OSError), gate.job(**admit(task)):
            raise OSError("The login has expired.")
    with suppress(OSError), gate.job(**admit("once") | {"kinds": ["swift"]}):
        raise OSError("The disk is full.")
    Path("rules.md").write_text("As it was.")
    changed = admit("changed", policies=["rules.md"]) | {"kinds": ["swift"]}
    Path("rules.md").write_text("As it is.")
    gate.next(**changed)
    for task in ("cancelled", "failed", "outage", "trial"):
        gate.close_task(task, outcome="abandoned")
    wipgate("start", "named", "--repo", "queue/named", "--close-on", "failure", "--", "sh", "-c", "exit 3")


def _runs(pools, wipgate):
    with pools.build("review", repository=API, branch="feature/x", pull_request=7, head="ab" * 20):
        pass
    with pools.slot("gpu", repository=API, lane="main", weight=2) as slot:
        with suppress(MustWait), pools.slot("gpu", repository=WEB, timeout=0):
            pass
        pools.cancel(slot.id)
    wipgate("run", "--build", "test", "--repo", API, "--branch", "main", "--", "sh", "-c", "exit 3")
    wipgate("run", "--pool", "ci", "--repo", WEB, "--max-seconds", "0.05", "--", "sleep", "60")
    # A holder that died, and that nobody has cleared away.
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        try:
            pools.slot("gpu", repository=WEB).__enter__()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
