"""A task as its events tell it, and as its record has it. The first knows only what the manual says of each kind."""

from datetime import datetime

from wipgate.policy import to_wire
from wipgate.policy.tasks import summarize

AFRESH = {"phase": "implement", "round": 0, "exception": None, "outcome": None}


def retold(events, now):
    task, jobs, holds = AFRESH | {"generation": None}, {}, {}
    for event in events:
        detail = event.detail
        match event.kind:
            case "admitted":
                task["generation"] = detail["generation"]
            case "reopened":
                task |= AFRESH if detail["afresh"] else {"outcome": None}
            case "moved" | "escalated" | "retried":
                task |= {"phase": detail["phase"], "round": detail["round"], "exception": detail.get("code")}
            case "closed":
                task["outcome"] = detail["outcome"]
            case "reserved":
                assert event.dispatch not in jobs, f"{event.dispatch} is reserved twice"
                job = {key: detail[key] for key in ("role", "fix_round", "worker_kind", "worker")}
                jobs[event.dispatch] = job | {"status": "reserved", "verdict": None, "lost": False}
            case "launched" | "settled":
                jobs[event.dispatch] |= {"status": detail["status"], "worker": detail["worker"]}
            case "job_ended":
                jobs[event.dispatch] |= {"verdict": detail.get("verdict"), "lost": detail["outcome"] == "lost"}
            case "held":
                holds[detail["name"]] = detail["reason"], detail["until"]
            case "resumed":
                del holds[detail["name"]]
    return task | {"phase": "complete" if task["outcome"] else task["phase"], "jobs": jobs, "holds": _at(now, holds)}


def recorded(task, now):
    jobs = {
        job.id: {
            "role": job.role,
            "fix_round": job.fix_round,
            "worker_kind": job.kind,
            "worker": job.worker,
            "status": job.status,
            "verdict": job.report and job.report.verdict,
            "lost": job.lost_at is not None,
        }
        for life in task.lives
        for job in life.dispatches
    }
    summary = summarize(task)
    return {
        "phase": summary.phase,
        "round": task.round,
        "exception": task.exception,
        "outcome": summary.outcome,
        "generation": task.generation,
        "jobs": jobs,
        "holds": _at(now, {hold.name: (hold.reason, to_wire(hold).get("until")) for hold in task.holds}),
    }


def _at(now, holds):
    return {name: hold for name, hold in holds.items() if not hold[1] or datetime.fromisoformat(hold[1]) > now}
