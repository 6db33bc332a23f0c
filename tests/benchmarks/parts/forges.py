"""What a sync under `work` asks of a forge while nothing changes."""

import math
import os
from contextlib import ExitStack, closing
from unittest.mock import patch

from harness import absolute, sized

from wipgate.adapters import Gate
from wipgate.adapters._forge import http
from wipgate.adapters._forge.kinds import open_forge
from wipgate.adapters._gate.forge.sync import sync
from wipgate.adapters._store.location import open_store
from wipgate.policy._issues import check_intake

from support import limits
from support.gitea import running_gitea
from support.github import GitHub
from support.programs import require
from support.servers import Server

OPEN, ISSUES = sized(50), sized(200)
_OPEN = f"{OPEN} requests and {ISSUES} issues open"


def idle_sync(folder, server, kind):
    """The statuses of its replies. Each request has a passed check, a comment, and a review that remarks on a line."""
    repository = server.repository(owner := server.user())
    writer, head = server.member(repository), server.commit(repository, {"a": "text\n"}, new_branch="work")
    server.check(repository, head, "unit")
    with Gate.open(folder / "store") as gate:
        gate.configure(limits(2 * OPEN, 2 * OPEN))
        for number in range(1, OPEN + 1):
            server.branch(repository, f"t{number}", start="work")
            server.pull_request(repository, f"t{number}")
            server.review(repository, number, writer, "approve", lines=[("a", 1, "Nice.")])
            server.comment(repository, number, writer, "Thanks.")
            with gate.dispatch(f"t{number}", repository=repository, pull_request=number):
                pass
    server.new_label(repository, "agent")
    for _ in range(ISSUES):
        server.label(repository, server.issue(repository, writer), owner, "agent")
    intake = check_intake("agent", [repository], None).unwrap()
    statuses, exchange = [], http.exchange

    def counting(*given, **named):
        statuses.append((reply := exchange(*given, **named)).status)
        return reply

    with (
        patch.dict(os.environ, WIPGATE_FORGE_TOKEN=server.token(owner)),
        patch.object(http, "exchange", counting),
        open_forge(server.url, None, kind) as forge,
        closing(open_store(folder / "store", None)) as store,
    ):
        admitted = []
        for _ in range(2):
            statuses.clear()
            synced = sync(store, forge, dry_run=False, land=True, intake=intake, timeout=600)
            admitted.append([each.change for each in synced.issues])
    tasks = synced.tasks
    assert admitted == [["admitted"] * ISSUES, []], admitted
    assert [each.landing.status for each in tasks] == ["ready_to_merge"] * OPEN, tasks
    return statuses


def bench_github(folder):
    """The second sync on one connection, as under `work`, on the fake GitHub. All issues are labelled and admitted."""
    with ExitStack() as stack:
        server = GitHub(lambda behaviour: stack.enter_context(Server([behaviour])), folder / "github")
        server.page_max = 100
        statuses = idle_sync(folder, server, "github")
    work = f"Counted requests of an idle sync on GitHub, with {_OPEN}; {statuses.count(304)} more get a 304"
    yield absolute(work, [len(statuses) - statuses.count(304)], at_most=0, show=str)


def bench_gitea(folder):
    """The same on the real Gitea. The target is 4 for each request, and the pages of its lists."""
    with running_gitea(require("gitea")) as server:
        statuses = idle_sync(folder, server, "gitea")
    # The lists are of the open requests, of the issues and of the assignees.
    pages = math.ceil(OPEN / 50) + math.ceil(ISSUES / 50) + 1
    yield absolute(
        f"Requests of an idle sync on Gitea, with {_OPEN}", [len(statuses)], at_most=4 * OPEN + pages, show=str
    )
