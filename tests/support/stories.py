"""Jobs that go wrong, run by the real queue."""

from support import limits

QUESTION = "Which database is meant?"
QUEUE = {"retry_seconds": 0, "breaker_tasks": 100}
FAIL = "echo installing; echo no module named psycopg2 >&2; exit 1"
ASK = f"""echo '{{"verdict": "blocking", "report": "{QUESTION}"}}' > "$WIPGATE_RESULT" """


def run_next(cli, script):
    return cli("next", "--", "sh", "-c", script)


def fail_three_times(gate, cli, names):
    gate.configure(limits(50, 50, worker_kinds=[{"name": "quick"}], task_queue=QUEUE), allow_removal=True)
    for name in names:
        gate.admit(name, repository="acme/api")
        for _ in range(3):
            run_next(cli, FAIL)
