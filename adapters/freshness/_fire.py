"""One fire: verify the target, list, rank, and attempt the stalest within the budget."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime

from attrs import evolve, frozen
from returns.result import Failure

from wipgate.policy import to_wire
from wipgate.policy._config import Freshness, HubPaths
from wipgate.policy._freshness import (
    DEFINITION_ID,
    DEFINITION_VERSION,
    NOT_PRIMARY,
    Budget,
    Candidate,
    Finding,
    Fire,
    Ledger,
    Primary,
    Receipt,
    Spelling,
    Spent,
    Stamp,
    Stop,
    at_head,
    budget_of,
    failure,
    judge,
    must_stop,
    rank,
    read_ledger,
    receipt_of,
    verify_primary,
)
from wipgate.policy._freshness import log as _log
from wipgate.policy._names import repository_problem

from .._errors import InputError, WipgateError, accepted
from .._forge.client import Forge
from ._journal import Journal
from ._target import Target, TargetError

REVISION_VARIABLE = "WIPGATE_RUNNER_REVISION"

# Told of each repository as it begins, with its place in the plan and the plan's length.
Progress = Callable[[str, int, int], object]


class Aborted(BaseException):
    """The fire was told to end. Unlike any other interruption, it still gives its summary."""


@frozen
class _Work:
    options: Freshness
    budget: Budget
    stamp: Stamp
    forge: Forge
    target: Target
    journal: Journal
    deadline: float


def fire(options: Freshness, spell: Spelling, progress: Progress = lambda *_: None) -> Fire:
    began = time.monotonic()
    budget = accepted(budget_of(options, spell))
    deadline = began + budget.max_seconds
    with (
        closing(Forge(str(options.forge_base), options.token_file)) as forge,
        closing(open_target(options, forge)) as target,
    ):
        stamp = _stamp(options, verified(target, options, deadline, create=not options.dry_run))
        work = _Work(options, budget, stamp, forge, target, Journal(options), deadline)
        done = Fire(
            fire_id=stamp.fire_id,
            definition_id=stamp.definition_id,
            instance_label=stamp.primary.label,
            dry_run=bool(options.dry_run),
        )
        done = _refresh(work, done, progress) if options.dry_run else _in_turn(work, done, progress, began)
    return evolve(done, seconds=round(time.monotonic() - began, 3))


def open_target(options: Freshness, forge: Forge) -> Target:
    owner = str(options.forge_owner)
    if options.mirror:
        from ._mirror import Mirror

        return Mirror(options.mirror, forge, owner, options.expected_instance_label, options.command)
    from ._hub import Hub

    return Hub(str(options.api_base), options.hub_paths or HubPaths(), owner)


def verified(target: Target, options: Freshness, deadline: float, *, create: bool) -> Primary:
    primary = verify_primary(*target.identify(deadline, create=create), options.expected_instance_label)
    if isinstance(primary, Failure):
        raise TargetError(primary.failure().code, primary.failure().message)
    return primary.unwrap()


def _stamp(options: Freshness, primary: Primary) -> Stamp:
    from importlib.metadata import version

    return Stamp(
        primary=primary,
        runner_revision=os.environ.get(REVISION_VARIABLE) or f"wipgate {version('wipgate')}",
        definition_id=options.definition_id or DEFINITION_ID,
        definition_version=options.definition_version or DEFINITION_VERSION,
        fire_id=options.fire_id or f"{_now():%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}",
    )


def _in_turn(work: _Work, done: Fire, progress: Progress, began: float) -> Fire:
    with work.journal.turn(work.stamp.job) as alone:
        if not alone:
            return evolve(done, overlap=True)
        work.journal.log.append(_log.started(work.stamp, work.budget, _now()), work.deadline)
        try:
            return _refresh(work, done, progress)
        finally:
            work.journal.log.append(
                _log.ended(work.stamp, work.budget, time.monotonic() - began, _now()), work.deadline
            )


def _refresh(work: _Work, done: Fire, progress: Progress) -> Fire:
    active = work.target.repositories(work.deadline)
    names = sorted(candidate.repository for candidate in active)
    if unknown := sorted(set(work.options.redo or ()).difference(names)):
        raise InputError("unknown_repository", f"{unknown[0]} is not among the active repositories, so it has no redo.")
    if not done.dry_run and _log.read_log(work.journal.log.read(), work.stamp.job).repositories != tuple(names):
        work.journal.log.append(_log.listed(work.stamp, names, _now()), work.deadline)
    ledger = read_ledger(work.journal.receipts.read(work.deadline), work.stamp.job)
    plan = rank(_dated(work, active, ledger), now=_now(), redo=work.options.redo or ())[: work.budget.checks]

    findings: list[Finding] = []
    receipts: list[Receipt] = []
    spent, stop = Spent(), None
    for repository in plan:
        if stop := stop or must_stop(work.budget, spent, work.deadline - time.monotonic()):
            break
        progress(repository, len(findings), len(plan))
        began, started_at = time.monotonic(), _now()
        finding, reconciled, interruption = _attempt(work, repository, ledger)
        findings.append(finding)
        if not done.dry_run:
            receipts.append(receipt_of(finding, work.stamp, started_at, _now()))
            work.journal.receipts.append(to_wire(receipts[-1]), work.deadline)
        if interruption and not isinstance(interruption, Aborted):
            raise interruption
        spent = spent.plus(time.monotonic() - began, reconciled=reconciled)
        stop = Stop.ABORTED if interruption else Stop.PRIMARY_LOST if finding.reason == NOT_PRIMARY else None
    return evolve(
        done,
        active=len(active),
        plan=tuple(findings) if done.dry_run else (),
        receipts=tuple(receipts),
        not_reached=tuple(plan[len(findings) :]),
        stopped_by=stop,
    )


def _dated(work: _Work, active: Sequence[Candidate], ledger: Ledger) -> list[Candidate]:
    """Each with its last attempt or, if it has none, with the target's own time."""
    new = sorted(
        each.repository
        for each in active
        if each.repository not in ledger.trails and not repository_problem(each.repository)
    )
    backing = work.target.backing_times(new, min(work.deadline, time.monotonic() + work.budget.survey_seconds))
    return [
        evolve(each, attempted_at=trail.last.finished_at)
        if (trail := ledger.trails.get(each.repository))
        else evolve(each, backing_synced_at=backing.get(each.repository))
        for each in active
    ]


def _attempt(work: _Work, repository: str, ledger: Ledger) -> tuple[Finding, bool, BaseException | None]:
    """What was found, whether that took a reconciliation, and what cut it short from outside."""
    commit, reconciled = None, False
    try:
        head = work.forge.head(repository, work.deadline)
        commit, redo = head.commit, repository in (work.options.redo or ())
        finding = at_head(repository, commit, ledger.trails.get(repository), work.stamp.definition_version, redo=redo)
        reconciled = finding.outcome is None
        if reconciled and not work.options.dry_run:
            answer = work.target.reconcile(repository, head, work.stamp.fire_id, work.deadline)
            finding = judge(repository, str(commit), answer, work.stamp.primary)
    except WipgateError as error:
        return failure(repository, commit, error.code, str(error)), reconciled, None
    except BaseException as error:
        return failure(repository, commit, "aborted", "The fire was interrupted."), reconciled, error
    return finding, reconciled, None


def _now() -> datetime:
    return datetime.now(UTC)
