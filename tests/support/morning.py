"""A factory of agents on the morning after a week of work. `python -m support.morning FOLDER` draws its pages."""

import os
import random
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from attrs import evolve

from wipgate.adapters import Gate
from wipgate.adapters._store import notes, tasks
from wipgate.adapters._system.processes import this_process
from wipgate.adapters.testing import Clock
from wipgate.policy._queue import Selection, WorkRecord
from wipgate.policy._sync import IssueReason, NotAdmitted, PassedOver
from wipgate.policy._tasks import LandingStatus, Seen

from . import WIPGATE, limits
from .browser import Browser, start_chromium
from .queues import arrivals
from .shift import WorkerError

API, WEB, BILLING = REPOSITORIES = ("acme/api", "acme/web", "acme/billing")
PAGES = {
    "overview": "",
    "tasks": "tasks",
    "task": "task?name=migrate-invoice-ids",
    "landing-task": "task?name=retry-webhooks",
    "log": "log",
    "list": "list?of=queue",
}
CONFIG = limits(
    10,
    5,
    worker_kinds=[{"name": "claude"}, {"name": "codex"}],
    task_budgets=[{"cost": 120, "per": "24h", "estimate": 3}, {"jobs": 6}],
)
CONFIG["backpressure"]["rationale"] = "Two people review in the mornings."


@contextmanager
def morning(location, merged=12):
    """Gives the gate. Its jobs and runs hold their leases for as long as the block lasts."""
    now, chance = datetime.now(UTC), random.Random(17)
    clock = Clock(now - timedelta(days=7))
    with Gate.open(location, clock=clock, actor="night shift") as gate, ExitStack() as stack:

        def work(minutes, cost, *, fails=False, report=None):
            with suppress(WorkerError), gate.job() as job:
                clock.advance(minutes=minutes)
                gate.spend(job.dispatch, cost=cost, tokens=int(float(cost) * 210_000))
                if fails:
                    raise WorkerError("3 tests of test_invoices.py fail.")
                job.report(verdict="pass", text=report)

        def begin(minutes_ago, name, repository, **inputs):
            clock.now = now - timedelta(minutes=minutes_ago)
            gate.admit(name, repository=repository, **inputs)

        gate.configure(CONFIG)
        hours_ago = [chance.uniform(*((6, 24) if number % 4 == 0 else (24, 166))) for number in range(merged)]
        for number, hours in enumerate(sorted(hours_ago, reverse=True)):
            begin(hours * 60, f"issue-{300 + number}", chance.choice(REPOSITORIES))
            if number % 6 == 5:
                work(1, "0.60", fails=True)
                clock.advance(minutes=1)
            work(2, f"{chance.uniform(0.8, 4):.2f}")
            gate.close_task(f"issue-{300 + number}", outcome="merged")

        brief = "Move invoices from numbers to UUIDs.\n\nKeep the old numbers readable until March."
        begin(260, "migrate-invoice-ids", BILLING, brief=brief, branch="agent/invoice-ids")
        for minutes, cost in [(24, "2.10"), (31, "2.85"), (18, "1.40")]:
            work(minutes, cost, fails=True)
            clock.advance(minutes=5)
        begin(150, "retry-webhooks", API, branch="agent/retry-webhooks", pull_request=482)
        work(26, "2.40", report="Webhooks are sent again after 1, 5 and 25 minutes.\nAll tests pass.")
        begin(95, "dark-mode-settings", WEB, branch="agent/dark-mode", pull_request=1291)
        work(19, "1.75")
        seen(gate, "retry-webhooks", "awaiting_review", now - timedelta(minutes=110))
        seen(gate, "dark-mode-settings", "checks_pending", now - timedelta(minutes=4))
        begin(75, "acme/web#537", WEB, brief="Send the weekly digest\n\nCustomers ask for one mail, and not thirty.")
        with gate.job() as job:
            clock.advance(minutes=4)
            gate.spend(job.dispatch, cost="0.35", tokens=73_500)
            job.report(verdict="blocking", text="Should the digest go out in each customer's zone, or at 08:00 UTC?")
        begin(65, "drop-legacy-api", API)
        gate.close_task("drop-legacy-api", outcome="abandoned")
        for ago, name, repository in [
            (51, "paginate-audit-log", API),
            (23, "upgrade-router", WEB),
            (6, "vat-rounding", BILLING),
        ]:
            begin(ago, name, repository)
            stack.enter_context(gate.job(max_seconds=3600))
        begin(5, "fix-login-timeout", API, priority=5)
        begin(5, "export-invoices-csv", BILLING, after=["migrate-invoice-ids"])
        begin(4, "lazy-load-charts", WEB)
        gate.quota("codex", remaining=0, until=timedelta(hours=2, minutes=15))
        gate.quota("claude", remaining=62)
        join, end = stack.enter_context(arrivals(location, clock))
        for seconds, outcome in [(70, "succeeded"), (45, "failed")]:
            run = join("ci", API, branch="agent/retry-webhooks")
            clock.advance(seconds=seconds)
            end(run, outcome, int(outcome == "failed"))
        join("ci", WEB, branch="agent/dark-mode")
        join("ci", API, branch="main")
        join("review", API, pull_request=482)
        clock.now = now
        stack.callback(gate._store.lease("x-night").release)
        why = "Its text was changed after it was labelled. A writer can label it again."
        times = dict.fromkeys(["updated_at", "since", "checked_at"], now)
        issue = NotAdmitted(issue=f"{API}#541", url="", reason=IssueReason.CHANGED_SINCE_LABELLED, detail=why, **times)
        about = {"host": "builder", "process": this_process(), "selection": Selection(), "started_at": now}
        with gate._store.write() as transaction:
            # The jobs of a `work` are those with its name in their lease, and every lease has a hyphen.
            notes.put(transaction, "-", WorkRecord(name="-", lease="x-night", jobs_max=4, **about))
            notes.put(transaction, f"{API} agent", PassedOver((issue,)))
        yield gate


def seen(gate, name, status, since, **more):
    """As a sync would record its request."""
    with gate._store.write() as transaction:
        task = tasks.find(transaction, name)
        number, times = task.link.pull_request, dict.fromkeys(["since", "head_since"], since)
        url = f"https://forge.example/{task.repository}/pulls/{number}"
        read = {"head": "5f2c" * 10, "read_at": transaction.now() + timedelta(seconds=1), **times, **more}
        found = Seen(status=LandingStatus(status), pull_request=number, url=url, **read)
        tasks.put(transaction, task, evolve(task, landing=evolve(task.landing, seen=found)))


@contextmanager
def serving(*arguments):
    """A real `wipgate serve` on a free port. Gives the process, with its `url`, and the `link` that has its `key`."""
    command = [WIPGATE, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().removeprefix("Serving ").strip()
            assert process.url.startswith("http://"), process.stderr.read()
            process.link = process.stdout.readline().split()[-1]
            process.key = process.link.partition("#key=")[2]
            yield process
        finally:
            process.kill()


def draw(folder):
    sizes, schemes = {"desktop": (1280, 800), "phone": (375, 667)}, ("light", "dark")
    with (
        TemporaryDirectory() as store,
        patch.dict(os.environ, WIPGATE_STORE=store, XDG_STATE_HOME=store),
        morning(store, merged=110),
        serving("--forge-base", "https://forge.example", "--refresh", 60) as server,
        start_chromium() as driver,
    ):
        browser = Browser(driver)
        browser.open(server.link)
        for name, size, scheme in product(PAGES, sizes, schemes):
            browser.open(server.url + PAGES[name], width=sizes[size][0], height=sizes[size][1], scheme=scheme)
            browser.until(lambda: browser.evaluate("!document.querySelector('.opening')"))
            browser.photograph(folder / f"{name}-{size}-{scheme}.png")


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
