"""With ten times the text, requests, comments or files, time and memory grow no faster than the job.

The time is CPU time, of three samples in turns. The memory is the peak of Python's own, in one more.
"""

import itertools
import os
import resource
import time
import tracemalloc
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from multiprocessing import get_context

from harness import Row, relative, sized

from wipgate.adapters import Gate, Workspaces
from wipgate.adapters._forge.landing import LOG_BYTES_MAX
from wipgate.policy._issues.hidden import visible
from wipgate.policy._issues.rule import BODY_LETTERS_MAX
from wipgate.policy._landing.feedback import feedback
from wipgate.policy._output import to_keep
from wipgate.policy._queue import REPORT_BYTES_MAX
from wipgate.policy._sync import harmless
from wipgate.policy.agents import read_stream
from wipgate.policy.landing import CheckRun, CheckState
from wipgate.policy.queue import Ending

from support import limits
from support.github import GitHub
from support.odd_text import PIECES, SECRET, repeated
from support.repositories import Bare
from support.servers import Server

GROWTH_MAX = 12
# Of the worst among many short samples. A square would give 100.
WORST_GROWTH_MAX = 25


def of_log(text):
    feedback(None, None, [], [(CheckRun("ci", CheckState.FAILED), text)], [SECRET])


def of_output(text):
    read_stream("claude", text, Ending("succeeded"), now=datetime.now(UTC))
    to_keep(text.encode(), [SECRET])


READERS = {
    "An issue or a comment": (lambda text: visible(f"a {text}"), BODY_LETTERS_MAX),
    "A check's log": (of_log, LOG_BYTES_MAX),
    "A report": (lambda text: harmless(text, [SECRET]), REPORT_BYTES_MAX),
    "An agent's output": (of_output, REPORT_BYTES_MAX),
}


def cpu_seconds(call, *arguments):
    """With that of git, and without the forge's."""

    def spent():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    began = spent()
    call(*arguments)
    return spent() - began


def in_turns(many, few):
    return zip(*((cpu_seconds(many), cpu_seconds(few)) for _ in range(3)), strict=True)


def bench_text(_):
    """Each odd piece is repeated up to the input's limit, and read once. The slowest is measured."""
    for name, (read, most) in READERS.items():
        read("To warm up")
        texts = (repeated(each, sized(most) * len(each) // len(each.encode())) for each in PIECES)
        slowest = max(texts, key=partial(cpu_seconds, read))
        tenth = slowest[: len(slowest) // 10]
        many, few = in_turns(partial(read, slowest), partial(read, tenth))
        work = f"{name} of {sized(most):,} bytes, the slowest of {len(PIECES)} odd texts"
        yield relative(work, many, "a tenth of it", few, at_most=WORST_GROWTH_MAX)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growth(work, floor, many, few):
    many(), few()
    slow, quick = in_turns(many, few)
    yield relative(work, slow, floor, quick, at_most=GROWTH_MAX)
    large, small = peak_bytes(many), peak_bytes(few)
    cells = [f"{floor}: {small / 1e6:.2f} MB", f"{large / 1e6:.2f} MB", "", f"{large / small:.2f}x", f"{GROWTH_MAX}x"]
    yield Row("Its memory", *cells, large <= GROWTH_MAX * small)


def forge(folder, requests, comments, pipe):
    """In a process of its own, so that its memory does not count."""
    with ExitStack() as stack:
        server = GitHub(lambda behaviour: stack.enter_context(Server([behaviour])), folder / "github")
        server.page_max, repository = 100, server.repository(owner := server.user())
        writer, head = server.member(repository), server.commit(repository, {"a": "text\n"}, new_branch="work")
        server.check(repository, head, "unit")
        for number in range(1, requests + 1):
            server.branch(repository, f"t{number}", start="work")
            server.pull_request(repository, f"t{number}")
            server.review(repository, number, writer, "changes", lines=[("a", 1, "Rename it. " * 20)] * comments)
            for _ in range(comments):
                server.comment(repository, number, writer, "/agent Mend it. " * 20)
        pipe.send((server.url, repository, server.token(owner)))
        pipe.recv()


def syncing(stack, folder, requests, comments):
    ours, theirs = get_context("fork").Pipe()
    (process := get_context("fork").Process(target=forge, args=(folder, requests, comments, theirs))).start()
    stack.callback(process.join)
    stack.callback(process.kill)
    theirs.close()
    url, repository, token = ours.recv()
    stack.callback(ours.close)
    (folder / "token").write_text(token)
    gate = stack.enter_context(Gate.open(folder / "store"))
    gate.configure(limits(requests, requests))
    for number in range(1, requests + 1):
        with gate.dispatch(f"t{number}", repository=repository, pull_request=number):
            pass

    def sync():
        synced = gate.sync(
            url, forge="github", token_file=folder / "token", workspace_root=folder / "root", timeout=600
        )
        assert [each.landing.status for each in synced.tasks] == ["changes_requested"] * requests, synced

    return sync


def bench_requests(folder):
    """A whole `Gate.sync` on the fake GitHub, with nothing cached. Each request has a check, a review and comments."""
    with ExitStack() as stack:
        many, few = (syncing(stack, folder / str(count), count, 2) for count in (50, 5))
        yield from growth("A `sync` of 50 requests", "5", many, few)


def bench_comments(folder):
    """As `requests`, with one request whose comments all ask for changes."""
    with ExitStack() as stack:
        many, few = (syncing(stack, folder / str(count), 1, count) for count in (1000, 100))
        yield from growth("A `sync` of a request with 1,000 comments and 1,000 on files", "100 each", many, few)


def working(stack, folder, count):
    """Each task rewrites every file, and is published and merged."""
    remote, numbers = Bare(folder / "forge" / "acme" / "api.git"), itertools.count()
    remote.commit()
    gate = stack.enter_context(Gate.open(folder / "store"))
    gate.configure(limits(task_landing={"merge": "green", "checks": [], "settle_seconds": 0}))
    workspaces = Workspaces(os.fspath(folder / "forge"), forge="git", root=folder / "root")
    sync = partial(gate.sync, workspaces.forge_base, forge="git", workspace_root=workspaces.root, land=True)

    def work():
        gate.admit(task := f"t{next(numbers)}", repository="acme/api", brief="Work")
        with gate.job(workspaces=workspaces) as job:
            job.run(["sh", "-c", f'for n in $(seq {count}); do echo {task} "$n" > "$n.txt"; done'])
        sync()
        assert gate.show(task).state == "merged", gate.show(task)

    return work


def bench_files(folder):
    """On plain git, from `admit` through a job in a new workspace to the `sync` that merges it."""
    with ExitStack() as stack:
        many, few = (working(stack, folder / str(count), count) for count in (2000, 200))
        yield from growth("A task that changes 2,000 files, from its workspace to its merge", "200", many, few)
