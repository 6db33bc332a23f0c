"""What the processes of a `work` do, each through the adapters that the real one calls."""

from contextlib import suppress

from wipgate.adapters import MustWait, NothingToStart, WipgateError, Workspaces
from wipgate.adapters._gate.alerts import sending, watching
from wipgate.adapters._gate.forge import publishing, sync
from wipgate.policy._issues import check_intake
from wipgate.policy._queue import Selection

from .books import WORKFLOW
from .outside import CHECKS
from .stand_ins import ADDRESS, Api, Receiver
from support import limits
from support.model_issues import REPOSITORY

INTAKE = check_intake("agent", [REPOSITORY], None).unwrap()
SYNC_SECONDS = 600
# What an agent may write first. Some of these conflict, one fails the tests, and two fail them only together.
EDITS = [{}, {}, {"a": "one"}, {"a": "two"}, {"b": "bug"}, {"l": "left"}, {"r": "right"}, {WORKFLOW: "work"}]


class AgentFailed(Exception):
    pass


def landing_settings(merge, max_rounds=2, settle_seconds=0):
    return {"merge": merge, "checks": list(CHECKS), "max_rounds": max_rounds, "settle_seconds": settle_seconds}


def configuration(settings, in_flight=4):
    return limits(in_flight, in_flight, task_landing=settings, task_queue={"max_attempts": 3, "retry_seconds": 1})


class Work:
    def __init__(self, gate, line, root):
        self._gate, self._store, self._line, self._root = gate, gate._store, line, root
        self._workspaces = Workspaces(ADDRESS, root=root)

    def sync(self):
        options = {"root": self._root, "intake": INTAKE, "timeout": SYNC_SECONDS}
        return sync.sync(self._store, Api(self._line), dry_run=False, land=True, **options)

    def publish(self):
        return list(publishing.publish_all(self._store, self._workspaces, Selection()))

    def develop(self, way="mends", edits=None):
        """One job, if there is one. Its agent `mends`, `dabbles`, `idles`, `asks` or `fails`. Gives its id."""
        try:
            with suppress(MustWait, NothingToStart, AgentFailed), self._gate.job(workspaces=self._workspaces) as job:
                self._as_agent(job, way, edits or {})
                return job.dispatch
        except WipgateError as error:
            if error.code != "workspace_unavailable":
                raise
        return None

    def alert(self, flush=False):
        """Gives how many messages have arrived."""
        sending.enlist(self._store, [receiver := Receiver(self._line)])
        self._line.before_looking(self._gate)
        watching.log_concerns(self._store)
        sent = sending.send_due(self._store, None, receiver, flush=flush)
        receiver.confirm()
        return sent

    def _as_agent(self, job, way, edits):
        task = job._assignment.task
        with self._line.reach() as outside:
            outside.books.job_begins(outside, job, len(task.earlier), task.round)
        self._line.pause()
        if way != "idles":
            with self._line.reach() as outside:
                own = {f"notes-{job.task}": job.dispatch} | ({} if task.round else edits)
                outside.edit(job.workspace, own, mends=way == "mends")
        if way == "fails":
            raise AgentFailed
        job.report(**{"verdict": "blocking", "text": "/agent asks."} if way == "asks" else {"text": "/agent is done."})


def stuck_in(gate):
    return {(each.task, str(each.reason)) for each in gate.status().tasks.attention}
