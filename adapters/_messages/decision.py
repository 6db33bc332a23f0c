"""A decision on capacity, in words."""

from wipgate.policy import CapacityReason, Decision

from .text import plural


def describe_condition(condition: CapacityReason, decision: Decision) -> str:
    if condition is CapacityReason.REPOSITORY_SCOPE_UNVERIFIED:
        return f"{plural(decision.counts.unverified_repositories or 0, 'task')} in flight with no known repository"
    overall = condition.startswith("global")
    counts = decision.counts.global_ if overall else decision.counts.repository
    limit = decision.limits.global_ if overall else decision.limits.repository
    measure = "integration" if "integration" in condition else "in_flight"
    place = "in integration" if measure == "integration" else "in flight"
    scope = "overall" if overall else "in this repository"
    return f"{getattr(counts, measure)} of {getattr(limit, measure)} {place} {scope}"


def describe_decision(decision: Decision) -> str:
    if decision.reason is CapacityReason.DRAIN_EXISTING_TASK:
        return "it is in flight, and started tasks always go on"
    if not decision.conditions:
        return "there is room" if decision.limits.global_ else "no limits are declared"
    blocking = decision.blocking_tasks
    holders = [*blocking.items, *([f"{blocking.omitted:,} more"] if blocking.omitted else [])]
    parts = [", ".join(describe_condition(each, decision) for each in decision.conditions)]
    parts.append(f"held by {', '.join(holders)}")
    if exception := decision.exception:
        state = "holds until" if exception.active else "expired at"
        parts.append(f"its capacity exception {state} {exception.until} ({exception.reason})")
    return "; ".join(parts)
