"""A task as its events tell it, and as its record has it. The first knows only what the manual says of each kind."""

from datetime import datetime

from wipgate.policy import to_wire
from wipgate.policy.tasks import summarize

AFRESH = {"phase": "implement", "round": 0, "exception": None, "outcome": None}


def retold(events, now):
    task, jobs, holds = AFRESH | {"generation": None, "priority": 0, "lane": None}, {}, {}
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
                jobs[event.dispatch] = job | {"status": "reserved", "verdict": None, "end": None, "cancelled": False}
            case "launched" | "settled":
                jobs[event.dispatch] |= {"status": detail["status"], "worker": detail["worker"]}
            case "job_ended":
                # A command may have exited before its job is reported or given up.
                end = jobs[event.dispatch]["end"] or (detail["outcome"], detail.get("exit_status"))
                jobs[event.dispatch] |= {"verdict": detail.get("verdict"), "end": end}
            case "reported":
                jobs[event.dispatch]["verdict"] = detail["verdict"]
            case "cancelled":
                jobs[event.dispatch]["cancelled"] = True
            case "updated":
                task |= {key: detail[key] for key in ("priority", "lane") if key in detail}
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
            "verdict": (report := job.report or (job.attended and job.attended.handed_in)) and report.verdict,
            "end": _end(job),
            "cancelled": bool(job.attendance and job.attendance.cancelling),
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
        "priority": task.priority,
        "lane": task.lane,
        "jobs": jobs,
        "holds": _at(now, {hold.name: (hold.reason, to_wire(hold).get("until")) for hold in task.holds}),
    }


def _end(job):
    if job.end:
        return job.end.outcome, job.end.exit_status
    if job.attended:
        return None
    return ("succeeded", None) if job.report else ("lost", None) if job.lost_at else None


def _at(now, holds):
    return {name: hold for name, hold in holds.items() if not hold[1] or datetime.fromisoformat(hold[1]) > now}
