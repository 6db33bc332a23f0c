"""What a store keeps for the budgets is right after races, random histories, copies and upgrades."""

import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest

from wipgate.adapters import Gate, InputError, MustWait, NothingToStart
from wipgate.adapters._store import charges, tasks
from wipgate.policy._budgets import Books
from wipgate.policy.readiness import ledger_of

from frozen import kept
from support import PYTHON, ROOT, run
from support.budgets import KINDS, budgeted, naive_use

REPOSITORIES = ["acme/api", "acme/web"]
ENTRIES = [
    {"starts": 4, "per": "1h"},
    {"starts": 2, "per": "20m", "repository": "*"},
    {"jobs": 4},
    {"jobs": 2, "repository": "*", "role": "developer"},
    {"cost": 14, "per": "1h", "estimate": 2},
    {"cost": 20, "per": "1h", "estimate": 2},
    {"cost": "4.5", "per": "30m", "estimate": "1.5", "repository": "*"},
    {"cost": 9, "per": "2h", "estimate": 1, "repository": "acme/web"},
    {"tokens": 500, "per": "45m", "estimate": 100, "worker_kind": "swift"},
]
# One process imports all that a start needs, and forks the racers.
RACE = """
import json, multiprocessing, sys
from wipgate.adapters import Gate
from support.racing import race
with Gate.open(sys.argv[1]) as gate:
    gate.settle(gate.start("warm", repository="acme/api").dispatch, "not_sent")
forks = multiprocessing.get_context("fork")
barrier, answers = forks.Barrier(32), forks.Queue()
for racer in range(32):
    forks.Process(target=race, args=(sys.argv[1], racer, 1, barrier, answers), daemon=True).start()
print(json.dumps([answers.get(timeout=100)[2] for _ in range(32)]))
"""


def test_of_32_processes_that_race_for_five_estimates_five_start(gate, store):
    gate.configure(budgeted({"cost": "10.9", "per": "24h", "estimate": 2}))
    ran = run(PYTHON, "-c", RACE, store, env={"PYTHONPATH": str(ROOT / "tests")}, timeout=120)
    reasons = Counter(ran.json)
    assert reasons == {None: 5, "budget_exhausted": 27}
    assert gate.status().budgets[0].used == 10
    assert gate.check()


def records(gate):
    with gate._store.read() as transaction:
        return [tasks.read(name, record) for name, *_, record in tasks.all_rows(transaction)]


def act(gate, clock, draw, jobs):
    task, job = f"t-{draw.randrange(8)}", draw.choice(jobs[-5:] or [None])
    repository = REPOSITORIES[int(task[-1]) % 2]
    figures = {"cost": draw.choice([None, 0, "0.25", 7]), "tokens": draw.choice([None, 0, 30, 250])}

    def start():
        gate.admit(task, repository=repository, again=True)
        if step := gate.start(task, max_seconds=draw.choice([None, None, 600])):
            jobs.append(step.dispatch)
            gate.settle(step.dispatch, draw.choice(["applied", "applied", "applied", "not_sent"]))

    def attend():
        gate.admit(task, repository=repository, again=True)
        with suppress(ZeroDivisionError), gate.job() as running:
            jobs.append(running.dispatch)
            draw.choice([running.defer, lambda: running.spend(**figures), lambda: 1 / 0])()

    actions = [
        *[start, attend] * 2,
        *[lambda: gate.spend(job, **figures), lambda: gate.close_task(task, outcome="merged")] * 2,
        lambda: gate.spend(draw.choice(jobs or [None]), **figures),
        lambda: gate.report(job, verdict="pass", text="Done."),
        lambda: gate.give_up(job),
        lambda: gate.record(task, role="developer", repository=repository),
        lambda: clock.advance(minutes=draw.choice([-70, -5, 10, 20, 30, 90])),
        lambda: gate.configure(budgeted(*draw.sample(ENTRIES, draw.choice([0, 4, 6, 8])), kinds=KINDS)),
    ]
    clock.advance(minutes=draw.choice([0, 1, 5]))
    with suppress(InputError, MustWait, NothingToStart):
        draw.choice(actions)()


@pytest.mark.parametrize(("store", "seed"), [("sqlite", 0), ("sqlite", 2), ("postgres", 1)], indirect=["store"])
def test_the_store_the_pure_ledger_and_a_naive_sum_agree(timed, clock, seed, monkeypatch):
    monkeypatch.setattr(charges, "FIRST_BATCH", 1)
    draw, jobs, seen = random.Random(seed), [], set()
    timed.configure(budgeted(*ENTRIES, kinds=KINDS))
    for _ in range(30):
        for _ in range(4):
            act(timed, clock, draw, jobs)
        known, config = records(timed), timed.configuration()
        pure = Books(config.task_budgets, ledger_of(known, config, clock.now), clock.now)
        for use in timed.status().budgets:
            assert use.used == naive_use(known, use, clock.now), use
            if use.used:
                assert use == pure.use(use.entry, use.repository or "")
                seen.add((use.measure, use.has_room))
    assert timed.check().problems == ()
    assert len(seen) >= 5


def fill(gate, count):
    for number in range(count):
        gate.settle(gate.start(f"t-{number}", repository="acme/api").dispatch, "applied")
        gate.close_task(f"t-{number}", outcome="merged")


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("DELETE FROM charges WHERE is_start = 0", "task 't-0': its rows in the index charges differ"),
        ("UPDATE charges SET cost = '1'", "task 't-0': its rows in the index charges differ"),
        ("UPDATE charges SET cost = 'much'", "a charge to the budgets"),
    ],
)
@pytest.mark.sqlite_only
def test_check_finds_a_damaged_charge(gate, damage, problem):
    gate.configure(budgeted({"cost": 10, "per": "1h", "estimate": 2}))
    fill(gate, 1)
    with gate._store.write() as transaction:
        transaction.execute(damage)
    assert problem in "\n".join(gate.check().problems)


def test_a_copy_has_the_same_budgets(gate, store, cli, tmp_path):
    gate.configure(budgeted({"cost": 5, "per": "1h", "estimate": 2}))
    fill(gate, 2)

    assert cli("store", "copy", store, tmp_path / "copy").status == 0

    with Gate.open(tmp_path / "copy") as copy:
        assert copy.status().budgets == gate.status().budgets
        assert copy.start("new", repository="acme/api").reason == "budget_exhausted"


def test_jobs_from_format_1_are_charged_but_are_not_out_without_a_profile(tmp_path, monkeypatch, clock):
    monkeypatch.chdir(tmp_path)
    with Gate.open(kept.readable(kept.open_copy(kept.FORMATS[0], "sqlite")), clock=clock) as gate:
        lives = [life for task in records(gate) for life in task.lives]
        sent = [(life, job) for life in lives for job in life.dispatches if job.status != "not_sent"]
        unended = [life for life, job in sent if job.is_out and not life.closures]
        assert {life.inputs.profile for life in unended} == {None}
        clock.now = max(job.at for _, job in sent) + timedelta(seconds=1)

        gate.configure(budgeted({"jobs": 99}, {"cost": 999, "per": "366d", "estimate": 1}), allow_removal=True)

        assert [use.used for use in gate.status().budgets] == [0, len(sent)]
        assert gate.check()
