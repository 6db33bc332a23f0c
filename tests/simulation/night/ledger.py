"""Whether a budget has room, summed anew each time from the simulation's own jobs."""

SECONDS = {"1m": 60, "10m": 600, "2h": 7200}


def has_room(budget, tasks, task, role, kind, now):
    def applies(repository, role, kind):
        place = task.repository if budget.get("repository") == "*" else budget.get("repository", repository)
        return (place, budget.get("role", role), budget.get("worker_kind", kind)) == (repository, role, kind)

    def is_recent(time):
        return time is None or budget["per"] == "task" or (now - time).total_seconds() < SECONDS[budget["per"]]

    if not applies(task.repository, role, kind):
        return True
    counted = [task] if budget.get("per") == "task" else tasks.values()
    jobs = [job for each in counted for job in each.jobs[: 1 if "starts" in budget else None]]
    jobs = [job for job in jobs if applies(job.repository, job.role, job.kind)]
    if "starts" in budget:
        return task.in_flight or sum(is_recent(job.began) for job in jobs) < budget["starts"]
    if "jobs" in budget:
        return sum(job.ended is None for job in jobs) < budget["jobs"]
    estimate = budget["estimate"]
    return sum(_charge(job, estimate) for job in jobs if is_recent(job.ended)) + estimate <= budget["cost"]


def _charge(job, estimate):
    if job.outcome == "deferred":
        return job.cost or 0
    if job.cost is not None and job.outcome in ("succeeded", "failed"):
        return job.cost
    return max(job.cost or 0, estimate)
