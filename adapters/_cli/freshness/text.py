"""Fires, receipts and coverage, for people."""

from collections import Counter

from wipgate.policy import _freshness as rules
from wipgate.policy._freshness import Coverage, Entry, Finding, Fire, Outcome, Query, Receipt, State

from ..._messages.freshness import KILL_CRITERIA, STOPS, describe_share
from ..._messages.text import duration, plural, printable
from ..output import Cell, say, table

_STYLES: dict[str, str] = {
    Outcome.APPLIED: "green",
    Outcome.QUEUED: "yellow",
    Outcome.REFUSED: "yellow",
    Outcome.FAILED: "red",
    State.COVERED: "green",
    State.STALE: "red",
    State.UNCOVERED: "red",
}


def show_fire(fire: Fire) -> None:
    if fire.overlap:
        say(f"A fire of {fire.definition_id} on {fire.instance_label} is still running, so this one did nothing.")
        return
    attempts: list[Finding | Receipt] = [*fire.plan, *fire.receipts]
    if attempts:
        table(["repository", "plan" if fire.dry_run else "outcome", "commit", "why"], map(_attempt_row, attempts))
    if fire.not_reached and fire.stopped_by:
        say(f"Not reached, since {STOPS[fire.stopped_by]}: {', '.join(fire.not_reached)}")
    counts = Counter(each.outcome or "to reconcile" for each in attempts)
    words = ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "nothing to do"
    name = "Dry run, nothing written" if fire.dry_run else f"Fire {fire.fire_id}"
    say(f"{name}: {words}, of {fire.active or 0:,} active on {fire.instance_label}, in {fire.seconds:.1f}s.")


def show_query(found: Query) -> None:
    if found.receipts:
        table(["finished", "repository", "outcome", "commit", "fire", "why"], map(_receipt_row, found.receipts))
        say()
    if found.repositories:
        table(["repository", "last", "commit", "last success", "last failure"], map(_trail_row, found.repositories))
    listed = f"; the newest {len(found.receipts):,} are listed" if 0 < len(found.receipts) < found.total else ""
    say(f"{plural(found.total, 'receipt')}{listed}.")


def show_coverage(found: Coverage) -> None:
    job = f"{found.definition_id} {found.definition_version or ''}".strip()
    say(f"Definition {job} on {found.instance_label or 'no target'}, run by {found.runner_revision or 'nobody yet'}.")
    source = "as listed now" if found.listed_now else "as the last fire listed them"
    say(f"From {found.window.since:%F %T %Z} to {found.window.until:%F %T %Z}; repositories {source}.")
    if found.repositories:
        say()
        headers = ["repository", "state", "age", "forge commit", "last success", "last failure"]
        table(headers, map(_coverage_row, found.repositories))
    say()
    if found.holes:
        say(f"Holes, refused until they succeed: {', '.join(found.holes)}")
    for criterion in found.kill_criteria:
        say(f"Kill criterion met ({criterion}): {KILL_CRITERIA[criterion]}.", style="bold")
    say(describe_share(found), style="bold")


def _attempt_row(each: Finding | Receipt) -> list[Cell]:
    why = printable(": ".join(filter(None, [each.reason, each.detail])))
    return [printable(each.repository), _styled(each.outcome or "reconcile"), _short(each.forge_commit), why]


def _receipt_row(each: Entry) -> list[Cell]:
    repository, fire, why = (printable(each.text(key) or "") for key in ("repository", "fire_id", "reason"))
    return [_when(each), repository, _styled(each.outcome), _short(each.forge_commit), fire, why]


def _trail_row(each: rules.Trail) -> list[Cell]:
    success, failure = _when(each.last_success), _failure(each.last_failure)
    return [printable(each.repository), _styled(each.last.outcome), _short(each.last.forge_commit), success, failure]


def _coverage_row(each: rules.RepositoryCoverage) -> list[Cell]:
    age = "" if each.age_seconds is None else duration(each.age_seconds)
    success, failure = _when(each.last_success), _failure(each.refusal or each.last_failure)
    return [printable(each.repository), _styled(each.state), age, _short(each.forge_commit), success, failure]


def _styled(word: str) -> Cell:
    return str(word), _STYLES.get(word, "")


def _short(commit: str | None) -> str:
    return printable((commit or "")[:12])


def _when(entry: Entry | None) -> str:
    if entry is None:
        return "never"
    return "(no time)" if entry.finished_at is None else entry.finished_at.isoformat(" ", "seconds")


def _failure(entry: Entry | None) -> str:
    return "" if entry is None else printable(f"{_when(entry)} {entry.outcome} ({entry.text('reason')})")
