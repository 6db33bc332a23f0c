"""Reading what the fires left. Nothing here writes."""

import os
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

from attrs import evolve

from wipgate.policy._config import Freshness
from wipgate.policy._freshness import (
    DEFINITION_ID,
    Coverage,
    Job,
    Query,
    coverage,
    last_job,
    query,
    read_ledger,
    read_log,
    sla_seconds,
)

from .._errors import InputError
from ._journal import Journal
from ._marker import UNUSED, read_marker

LISTING_SECONDS_MAX = 60


def can_list(options: Freshness) -> bool:
    return bool(options.forge_base and options.forge_owner and (options.mirror or options.api_base))


def read_coverage(options: Freshness, now: datetime, *, offline: bool) -> Coverage:
    """The repositories are listed now if the options name both the forge and the target."""
    journal = Journal(options)
    events = list(journal.log.read())
    job, active = named_job(options, options.definition_id or DEFINITION_ID), None
    if not offline and can_list(options):
        job, active = _listed_now(options, job)
    job = last_job(events, job)
    ledger = read_ledger(journal.receipts.read(), job)
    return coverage(job, active, ledger, read_log(events, job), sla_seconds=sla_seconds(options), now=now)


def read_receipts(options: Freshness, repository: str | None, last: int) -> Query:
    receipts = Journal(options).receipts
    if not receipts.path.exists():
        raise no_receipts(receipts.path)
    return query(receipts.read(), named_job(options, options.definition_id), repository, last)


def no_receipts(path: object) -> InputError:
    return InputError("no_receipts", f"There is no file {path}. Check --receipts-path, or run a fire first.")


def named_job(options: Freshness, definition_id: str | None) -> Job:
    target = None
    if options.mirror:
        marker = read_marker(Path(os.path.expanduser(options.mirror)))
        target = marker[0] if marker else UNUSED
    elif options.api_base:
        from .._forge.http import Http
        from ._hub import hub_name

        target = hub_name(Http(options.api_base).base)
    return Job(definition_id=definition_id, target=target, label=options.expected_instance_label)


def _listed_now(options: Freshness, job: Job) -> tuple[Job, list[str]]:
    from .._forge.client import Forge
    from ._fire import open_target, verified

    deadline = time.monotonic() + LISTING_SECONDS_MAX
    with (
        closing(Forge(str(options.forge_base), options.token_file)) as forge,
        closing(open_target(evolve(options, command=None), forge)) as target,
    ):
        primary = verified(target, options, deadline, create=False)
        return evolve(job, label=primary.label), [each.repository for each in target.repositories(deadline)]
