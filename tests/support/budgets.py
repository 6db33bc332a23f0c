"""Configurations with budgets, and a sum of their use that is as naive as can be."""

from datetime import timedelta
from decimal import Decimal

from wipgate.policy._time import parse_span

KINDS = [{"name": "swift", "window_group": "team"}, {"name": "steady"}]


def budgeted(*entries, kinds=None, **sections):
    roster = {"worker_kinds": kinds} if kinds else {}
    return {"schema_version": 9, "task_budgets": list(entries), **roster, **sections}


def naive_use(tasks, use, now):
    """What a `BudgetUse` should have as `used`, from the records alone. No job may have lost its wrapper."""
    since = now - timedelta(seconds=parse_span(use.per) or 0)
    total = 0

    def counts(life, role, kind):
        return (
            use.repository in (None, life.repository) and use.role in (None, role) and use.worker_kind in (None, kind)
        )

    for life in (life for task in tasks for life in (task, *task.earlier)):
        sent = [job for job in life.dispatches if job.status != "not_sent"]
        if use.measure == "starts":
            firsts = [(job.at, job.role, job.kind) for job in sent] + [(each.at, each.role, None) for each in life.work]
            if firsts:
                at, role, kind = min(firsts, key=lambda first: first[0])
                total += at > since and counts(life, role, kind)
            continue
        for job in (job for job in sent if counts(life, job.role, job.kind)):
            ends = [job.report and job.report.at, job.lost_at, *(each.at for each in life.closures if each.at > job.at)]
            ends = [job.end.at] if job.end else list(filter(None, ends))
            if use.measure == "jobs":
                total += not ends and (job.deadline is None or now < job.deadline)
            elif (
                end := job.end.at if job.end else min(filter(None, [*ends, job.deadline]), default=None)
            ) is None or end > since:
                total += _figure(job, use)
    return total


def _figure(job, use):
    figure, outcome = getattr(job, use.measure), job.end and job.end.outcome
    if outcome == "deferred" and not job.cost and not job.tokens:
        return Decimal(0)
    if figure is None:
        return use.estimate
    by_itself = outcome in ("succeeded", "failed", "deferred") if job.end else job.report
    return figure if by_itself else max(figure, use.estimate)
