"""A foreman that works through a night with the pure core alone: no store, file or lock of wipgate's.

Its agents are played, and its clock jumps over each wait. One task can never succeed, and the quota runs out once.
"""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

from wipgate.policy import Snapshot, parse_config
from wipgate.policy.agents import read_stream
from wipgate.policy.queue import Changes, Ending, queue_order, record_end, take_next
from wipgate.policy.readiness import Facts
from wipgate.policy.tasks import Inputs, Task, admit, close, records, summarize

LIMITS = {
    "schema_version": 1,
    "global": {"in_flight": 2, "integration": 2},
    "repositories": {},
    "exceptions": [],
    "rationale": "One reviewer can follow two tasks.",
}
CONFIG = parse_config({"schema_version": 9, "backpressure": LIMITS, "worker_kinds": [{"name": "codex"}]}).unwrap()
EVENING = datetime(2027, 1, 4, 22, tzinfo=UTC)

# Each task, and those that it comes after.
BACKLOG = {"driver": [], "schema": [], "report": ["schema"]}
# What the played agent fails with, at each attempt of a task. After those it succeeds.
ERRORS = {"driver": ["No module named psycopg2."] * 3, "report": ["You've hit your usage limit."]}


def run_agent(task: str) -> tuple[int, str]:
    """Its exit status and its output. Yours would run `codex exec --json`."""
    if errors := ERRORS.get(task):
        return 1, json.dumps({"type": "turn.failed", "error": {"message": errors.pop(0)}})
    usage = {"input_tokens": 900, "cached_input_tokens": 0, "output_tokens": 100}
    return 0, json.dumps({"type": "turn.completed", "usage": usage})


class Foreman:
    """All that it must remember is `tasks`, `breakers` and `quota`. `to_wire` makes each value fit for a database."""

    def __init__(self, tasks: list[Task], now: datetime) -> None:
        self.tasks, self.breakers, self.quota = {task.name: task for task in tasks}, {}, ()
        self.now = now

    def facts(self) -> Facts:
        snapshot = Snapshot.from_records(map(records, self.tasks.values()))
        return Facts(now=self.now, snapshot=snapshot, config=CONFIG, breakers=self.breakers, quota=self.quota)

    def save(self, changes: Changes) -> None:
        self.tasks.update(changes.tasks)
        self.breakers, self.quota = changes.breakers, changes.quota

    def work(self) -> None:
        for number in count(1):
            changes, step = take_next(self.tasks.values(), self.facts(), dispatch=f"d-{number}").unwrap()
            self.save(changes)
            if step:
                self.do(step.task, step.dispatch)
            elif not self.wait():
                return

    def wait(self) -> bool:
        """Until time lets some job go, if it will."""
        waiting = [job for job in queue_order(self.tasks.values(), self.facts()).jobs if job.retry_at]
        if job := min(waiting, key=lambda job: job.retry_at, default=None):
            self.say(f"{job.task} waits until {job.retry_at:%T}: {job.reason}")
            self.now = job.retry_at
        return job is not None

    def do(self, task: str, dispatch: str) -> None:
        status, output = run_agent(task)
        self.now += timedelta(seconds=5)
        ending = Ending("failed" if status else "succeeded", exit_status=status)
        ending = read_stream("codex", output, ending, now=self.now)
        self.save(record_end(self.tasks.values(), self.facts(), dispatch, ending).unwrap())
        self.say(f"{task} {ending.outcome}. {ending.problem or f'It used {ending.result.tokens} tokens.'}")
        if ending.outcome == "succeeded":
            # A task keeps its slot until its work has landed. Here that is at once.
            self.tasks[task] = close(self.tasks[task], outcome="merged", now=self.now).unwrap()

    def say(self, words: str) -> None:
        print(f"{self.now:%T} {words}")


def main() -> None:
    tasks = [
        admit(Task(name), repository="acme/api", inputs=Inputs(after=after), now=EVENING).unwrap()
        for name, after in BACKLOG.items()
    ]
    foreman = Foreman(tasks, EVENING)
    foreman.work()
    for task in foreman.tasks.values():
        print(f"{task.name}: {summarize(task).outcome or f'escalated as {task.exception}'}")


if __name__ == "__main__":
    main()
