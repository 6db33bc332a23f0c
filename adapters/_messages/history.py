"""Advice and replays in words, for the terminal and the report alike."""

import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from wipgate.policy import Config
from wipgate.policy._config import to_document
from wipgate.policy._history import (
    ENDED_MIN,
    Advice,
    Basis,
    Comparison,
    Estimate,
    Figures,
    Ground,
    Likely,
    Pressure,
    Proposed,
    Replay,
)
from wipgate.policy._pools import pool_limits

from .commands import addressed, command
from .text import duration, plural

UNKNOWN = "unknown"
STDIN = "/dev/stdin"
OBSERVED = "These limits come from observation alone. Try them, then ask for advice again."

_GROUNDS = {
    Ground.KNEE: "from the knee",
    Ground.TRIAL: "no knee; a first try, near the usual highest count",
    Ground.SUM: "the sum of what the repositories need",
    Ground.UNMEASURED: "not measured; set to hold nothing back",
}


def figure(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0 < value < 0.001:
        return "under 0.001"
    return f"{value:.2g}" if 0 < value < 1 else f"{value:,.1f}"


def span(seconds: float | None) -> str:
    return UNKNOWN if seconds is None else duration(seconds)


def describe_likely(likely: Likely, words: Callable[[float], str]) -> str:
    return f"{words(likely.value)} ({words(likely.low)} to {words(likely.high)})"


def describe_rows(tasks: int, runs: int) -> str:
    return " and ".join(plural(count, noun) for count, noun in ((tasks, "task"), (runs, "run")) if count) or "0 tasks"


def describe_basis(basis: Basis) -> str:
    def minute(time: datetime) -> str:
        return f"{time.astimezone(UTC):%F %H:%M}"

    window = f", {minute(basis.since)} to {minute(basis.until)} UTC" if basis.since else ""
    return f"{describe_rows(basis.tasks, basis.runs)} from {basis.source}{window}"


def describe_pressure(pressure: Pressure) -> str:
    if not pressure.ended:
        return f"None ended, and {pressure.open:,} open."
    median = span(pressure.time_in_flight.median if pressure.time_in_flight else None)
    return (
        f"{pressure.ended:,} ended and {pressure.open:,} open; {figure(pressure.throughput_per_day)} a day; "
        f"median time {median}; usually at most {pressure.usual_count:,} at once, peak {pressure.peak:,}."
    )


def describe_little(pressure: Pressure) -> str:
    if pressure.little_count is None:
        return "Little's law cannot be checked: too little has ended."
    gap = f" It leaves out the {pressure.open:,} still open." if pressure.open else ""
    return (
        f"Little's law: throughput times mean time gives {figure(pressure.little_count)} at once, "
        f"and the measured mean is {figure(pressure.mean_count)}.{gap}"
    )


def describe_knee(found: Proposed) -> str:
    if knee := found.knee:
        return (
            f"The knee is at {knee.count:g}: past it, more at once only takes longer. With no queue one takes "
            f"{span(knee.unqueued_seconds)}, and the bottleneck can finish {figure(knee.capacity_per_day)} a day."
        )
    if found.ground is Ground.SUM:
        return "There is no single knee: some repositories have a bottleneck of their own."
    return "No knee shows: at the counts seen, time does not clearly grow with the count."


def describe_need(needs: int, *, pool: bool = False) -> str:
    if not needs:
        return "No knee is sought in a history that is stale or mostly unseen."
    noun, verb = ("more run", "end") if pool else ("more task", "close")
    return f"Too little history: {plural(needs, noun)} must {verb}, since advice needs {ENDED_MIN}."


def describe_interval(found: Proposed) -> str:
    if found.low is None:
        return UNKNOWN
    return f"{found.low:,}" if found.low == found.high else f"{found.low:,} to {found.high:,}"


def limit_rows(advice: Advice, current: Config | None) -> Iterator[tuple[str, ...]]:
    """The scope, what is counted, the limit in force, the one proposed, its likely range, and why."""

    def row(scope: str, count: str, before: int | None, found: Proposed) -> tuple[str, ...]:
        in_force = UNKNOWN if current is None else "none" if before is None else f"{before:,}"
        slack = ", with slack above it" if found.knee and found.limit >= found.knee.count + 1 else ""
        return scope, count, in_force, f"{found.limit:,}", describe_interval(found), _GROUNDS[found.ground] + slack

    limits = current.backpressure if current else None
    scopes = [("all tasks", advice.tasks.in_force, advice.tasks.global_)]
    for name, own in advice.tasks.repositories.items():
        scopes.append((name, limits.limit_for(name) if limits else None, own))
    for scope, before, found in scopes:
        if found:
            yield row(scope, "in flight", before.in_flight if before else None, found.in_flight)
            yield row(scope, "integration", before.integration if before else None, found.integration)
    pools = pool_limits(current or Config())
    for name, pool in advice.pools.items():
        if pool.global_ and name in pools:
            yield row(f"pool {name}", "slots", pools[name].global_, pool.global_)


def unmeasured(advice: Advice, current: Config | None) -> Iterator[str]:
    if found := advice.tasks.global_:
        if found.integration.ground is Ground.UNMEASURED:
            yield "The limit on integration over all tasks. It is set to hold nothing back."
        others = "other " if advice.tasks.repositories else ""
        yield f"Limits for {others}repositories: none shows a bottleneck of its own. Existing ones are kept."
    if any(pool.global_ for pool in advice.pools.values()):
        yield "Each pool's limit per repository, which stays as it is."
    for name in sorted(advice.pools.keys() - pool_limits(current or Config()).keys()):
        yield f"The pool {name} is no longer declared, so it gets no limit."


def config_text(config: Config) -> str:
    """YAML in plain ASCII, so that it can be copied from any terminal."""
    import yaml

    return yaml.safe_dump(to_document(config), sort_keys=False, width=sys.maxsize)


def describe_applying(current: Config | None) -> str:
    """A source other than the store does not tell what else is in force, and `configure` refuses to drop that."""
    others = "" if current else " If your configuration has other sections, put this one in its file instead."
    return f"Nothing was applied.{others} To apply the proposal:"


def configure_command(file: str, store: str | None) -> str:
    return addressed(command("configure", file), store)


def applying(proposal: Config, file: str | None, store: str | None) -> list[str]:
    """The command's lines. With no `file` that has the proposal, it carries the proposal itself."""
    if file:
        return [configure_command(file, store)]
    return [f"{configure_command(STDIN, store)} <<'EOF'", *config_text(proposal).splitlines(), "EOF"]


def describe_tried(replay: Replay, kept: Sequence[str]) -> Iterator[str]:
    if limits := replay.limits.backpressure:
        own = f"; limits of their own for {', '.join(limits.repositories)}" if limits.repositories else ""
        yield f"Tasks: {limits.global_.in_flight:,} in flight, {limits.global_.integration:,} in integration{own}."
    elif replay.tasks:
        yield "Tasks: no limits."
    pools = pool_limits(replay.limits)
    for name in replay.pools:
        if (limit := pools.get(name)) is None:
            yield f"Pool {name}: not declared, so its runs are refused."
        else:
            each = f", {limit.per_repository:,} for each repository" if limit.per_repository else ""
            yield f"Pool {name}: {plural(limit.global_, 'slot')}{each}."
    if kept:
        yield f"Not in your files, so kept as last in force: {', '.join(kept)}."


def describe_shift(comparison: Comparison) -> str:
    if not comparison.delayed and not comparison.hastened:
        return "Everything starts when it did."
    never = comparison.replayed_in_period.never_started
    unseen = f" The replayed times leave out the {never:,} not started by the history's end." if never else ""
    return f"Starts that come later or never: {comparison.delayed:,}. Earlier: {comparison.hastened:,}.{unseen}"


def lead_words(basis: Basis, *, pool: bool) -> str:
    """What the whole time counts, with the wait before a start."""
    if pool:
        return "arrival to end"
    return "admission to merge" if basis.sees_admissions else "recorded start to merge"


def comparison_rows(comparison: Comparison, basis: Basis, *, pool: bool = False) -> list[tuple[str, str, str]]:
    """A measure, as recorded and as replayed, both up to the history's end."""
    recorded = _measures(comparison.recorded, None, basis, pool)
    replayed = _measures(comparison.replayed_in_period, comparison.estimate, basis, pool)
    return [(name, recorded[name], replayed[name]) for name in recorded]


def _measures(side: Figures, estimate: Estimate | None, basis: Basis, pool: bool) -> dict[str, str]:
    lead, wait, took, held = side.lead_time, side.wait, side.time_in_flight, side.held_by
    whole, time = lead_words(basis, pool=pool), "time running" if pool else "time in flight"
    integration = UNKNOWN if side.peak_integration is None else f"{side.peak_integration:,}"
    reasons = (f"{reason} ({count:,})" for reason, count in (held or {}).items())
    rate = figure(side.throughput_per_day)
    whole_median, median = (span(each.median if each else None) for each in (lead, took))
    if estimate:
        rate = describe_likely(estimate.throughput_per_day, figure)
        whole_median = describe_likely(estimate.median_lead_seconds, span)
        median = describe_likely(estimate.median_seconds, span)
    return {
        "ended a day": rate,
        f"{whole}, median": whole_median,
        f"{whole}, 90th percentile": span(lead.p90 if lead else None),
        f"{time}, median": median,
        f"{time}, 90th percentile": span(took.p90 if took else None),
        "wait, median": span(wait.median if wait else None),
        "wait, 90th percentile": span(wait.p90 if wait else None),
        "wait, longest": span(wait.most if wait else None),
        "started": f"{side.started:,}",
        "not started by the end": f"{side.never_started:,}",
        "peak slots" if pool else "peak in flight": f"{side.peak:,}",
        **({} if pool else {"peak in integration": integration}),
        "held back": UNKNOWN if held is None else f"{sum(held.values()):,}",
        "commonest reason": UNKNOWN if held is None else next(reasons, "nothing"),
    }
