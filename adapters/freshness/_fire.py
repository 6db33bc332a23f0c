"""One fire: verify the target, list, rank, and attempt the stalest within the budget."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain

from attrs import evolve, frozen
from returns.result import Failure

from wipgate.policy import to_wire
from wipgate.policy._config import Freshness, HubPaths
from wipgate.policy._freshness import (
    Budget,
    Finding,
    Fire,
    Ledger,
    Primary,
    Receipt,
    Spelling,
    Spent,
    Stamp,
    StopReason,
    at_head,
    budget_of,
    check_redo,
    dated,
    end_event,
    failure,
    judge,
    listed_event,
    must_stop,
    never_attempted,
    rank,
    read_ledger,
    read_log,
    receipt_of,
    scheduled_options,
    stamp_of,
    start_event,
    stop_after,
    verify_primary,
)

from .._errors import WipgateError, accepted
from .._files.config import Source
from .._forge.client import ApiForge
from .._forge.kinds import open_forge
from .._store.location import Location
from ._hub import Hub
from ._journal import Journal
from ._mirror import Mirror
from ._options import load_options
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
    forge: ApiForge
    target: Target
    journal: Journal
    deadline: float


def freshness_run(
    params: Mapping[str, object],
    *,
    config: Source | None = None,
    store: Location | None = None,
    scheduled: bool = False,
    confirm: bool = False,
) -> Fire:
    """Run one fire: refresh the stalest repositories, within a budget, and write a receipt for each attempt.

    Args:
        params: `apply`, and any keys of the section `freshness`. Without `apply: true` the fire is a dry run.
        config: The configuration that has the other keys. By default it is the one in force in the store.
        store: That store, if it is not the usual one.
        scheduled: Whether the scheduler makes this call. `apply` needs this or `confirm`.
        confirm: Whether a caller by hand really means `apply`.

    Returns:
        What the fire did. A failed attempt raises nothing: it has a receipt, and makes the fire false.

    Raises:
        InputError: A key is wrong or missing, or `apply` is neither scheduled nor confirmed.
        TargetError: The target cannot be reached, or is not the verified primary.
        WipgateError: The forge cannot list the repositories, or the receipts cannot be read or written.

    Example:
        Plan a fire, and write nothing. This asks the forge that the configuration names.

        >>> from wipgate.adapters.freshness import freshness_run
        >>> fire = freshness_run({"limit": 6, "max_seconds": 240}, config="wipgate.yaml")  # doctest: +SKIP
        >>> [finding.repository for finding in fire.plan]  # doctest: +SKIP
        ['acme/web', 'acme/api']
    """
    given = accepted(scheduled_options(params, scheduled=scheduled, confirm=confirm))
    return fire(load_options(given, [] if config is None else [config], store, str), str)


def fire(options: Freshness, spell: Spelling, progress: Progress = lambda *_: None) -> Fire:
    began = time.monotonic()
    budget = accepted(budget_of(options, spell))
    deadline = began + budget.max_seconds
    with opened(options) as (forge, target):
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


@contextmanager
def opened(options: Freshness) -> Iterator[tuple[ApiForge, Target]]:
    with (
        closing(open_forge(str(options.forge_base), options.token_file, options.forge)) as forge,
        closing(open_target(options, forge)) as target,
    ):
        yield forge, target


def open_target(options: Freshness, forge: ApiForge) -> Target:
    owner = str(options.forge_owner)
    if options.mirror:
        return Mirror(options.mirror, forge, owner, options.expected_instance_label, options.command)
    return Hub(str(options.api_base), options.hub_paths or HubPaths(), owner)


def verified(target: Target, options: Freshness, deadline: float, *, create: bool) -> Primary:
    primary = verify_primary(*target.identify(deadline, create=create), options.expected_instance_label)
    if isinstance(primary, Failure):
        raise TargetError(primary.failure().code, primary.failure().message)
    return primary.unwrap()


def _stamp(options: Freshness, primary: Primary) -> Stamp:
    revision = os.environ.get(REVISION_VARIABLE) or f"wipgate {version('wipgate')}"
    return stamp_of(options, primary, revision, f"{_now():%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}")


def _in_turn(work: _Work, done: Fire, progress: Progress, began: float) -> Fire:
    with work.journal.turn(work.stamp.job) as alone:
        if not alone:
            return evolve(done, overlap=True)
        work.journal.log.append(start_event(work.stamp, work.budget, _now()), work.deadline)
        try:
            done = _refresh(work, done, progress)
        finally:
            work.journal.log.append(end_event(work.stamp, work.budget, time.monotonic() - began, _now()), work.deadline)
        if done.stopped_by is not StopReason.ABORTED and time.monotonic() < work.deadline:
            # The fire is over, so a signal has only this to cut short.
            with suppress(Aborted):
                work.journal.summarize(work.deadline)
        return done


def _refresh(work: _Work, done: Fire, progress: Progress) -> Fire:
    active = work.target.repositories(work.deadline)
    names = sorted(candidate.repository for candidate in active)
    redo = work.options.redo or ()
    accepted(check_redo(redo, names))
    if not done.dry_run and read_log(work.journal.log.read(), work.stamp.job).repositories != tuple(names):
        work.journal.log.append(listed_event(work.stamp, names, _now()), work.deadline)
    ledger, under_way = _ledger(work), work.journal.attempt(work.stamp.job)
    survey_deadline = min(work.deadline, time.monotonic() + work.budget.survey_seconds)
    backing = work.target.backing_times(never_attempted(names, ledger), survey_deadline)
    plan = rank(dated(active, ledger, backing), now=_now(), redo=redo)[: work.budget.checks]

    findings: list[Finding] = []
    receipts: list[Receipt] = []
    spent, stop = Spent(), None
    for repository in plan:
        if stop := stop or must_stop(work.budget, spent, work.deadline - time.monotonic()):
            break
        progress(repository, len(findings), len(plan))
        began, started_at = time.monotonic(), _now()
        if not done.dry_run:
            killed = failure(repository, None, "interrupted", "The fire ended in this attempt, and left no result.")
            under_way.replace(to_wire(receipt_of(killed, work.stamp, started_at, started_at)))
        finding, reconciled, interruption = _attempt(work, repository, ledger)
        findings.append(finding)
        if not done.dry_run:
            receipts.append(receipt_of(finding, work.stamp, started_at, _now()))
            work.journal.receipts.append(to_wire(receipts[-1]), work.deadline)
            under_way.remove()
        if interruption and not isinstance(interruption, Aborted):
            raise interruption
        spent = spent.plus(time.monotonic() - began, reconciled=reconciled)
        stop = stop_after(finding, interrupted=interruption is not None)
    return evolve(
        done,
        active=len(active),
        plan=tuple(findings) if done.dry_run else (),
        receipts=tuple(receipts),
        not_reached=tuple(plan[len(findings) :]),
        stopped_by=stop,
    )


def _ledger(work: _Work) -> Ledger:
    """With the attempt that the last fire was killed in. Unrecorded, it would come first in every fire."""
    job, receipts = work.stamp.job, work.journal.receipts
    ledger, left = read_ledger(receipts.read(work.deadline), job), work.journal.attempt(job)
    missing = [row for row in left.read() if not ledger.has_attempt(row)]
    if not work.options.dry_run:
        for row in missing:
            receipts.append(row, work.deadline)
        left.remove()
    return read_ledger(chain(receipts.read(work.deadline), missing), job) if missing else ledger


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
