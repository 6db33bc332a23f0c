"""Reading what the fires left: receipts, coverage, and the part of the status. Nothing here writes."""

import os
import stat
import threading
import time
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from attrs import evolve

from wipgate.policy import Config
from wipgate.policy._config import Freshness
from wipgate.policy._freshness import (
    DEFINITION_ID,
    Coverage,
    FireLog,
    Job,
    Ledger,
    Query,
    can_list,
    last_job,
    measure_coverage,
    query,
    read_ledger,
    read_log,
    shown_coverage,
    sla_seconds,
)
from wipgate.policy._status import FreshnessStatus

from .._errors import InputError, WipgateError
from ._journal import Journal
from ._options import options_under
from ._summary import version_of
from ._target import UNUSED, read_marker

LISTING_SECONDS_MAX = 60

# Requests that arrive together wait for one reading.
_READING = threading.Lock()


def read_coverage(options: Freshness, now: datetime, *, offline: bool) -> Coverage:
    """The repositories are listed now if the options name both the forge and the target."""
    journal = Journal(options)
    events = list(journal.log.read())
    job, active = _named_job(options, options.definition_id or DEFINITION_ID), None
    if not offline and can_list(options):
        job, active = _listed_now(options, job)
    job = last_job(events, job)
    ledger = read_ledger(journal.receipts.read(), job)
    return measure_coverage(job, active, ledger, read_log(events, job), sla_seconds=sla_seconds(options), now=now)


def read_receipts(options: Freshness, repository: str | None, last: int) -> Query:
    receipts = Journal(options).receipts
    if not receipts.path.exists():
        raise no_receipts(receipts.path)
    return query(receipts.read(), _named_job(options, options.definition_id), repository, last)


def no_receipts(path: object) -> InputError:
    return InputError("no_receipts", f"There is no file {path}. Check the path of the receipts, or run a fire first.")


def _named_job(options: Freshness, definition_id: str | None) -> Job:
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
    from ._fire import opened, verified

    deadline = time.monotonic() + LISTING_SECONDS_MAX
    with opened(evolve(options, command=None)) as (_, target):
        primary = verified(target, options, deadline, create=False)
        return evolve(job, label=primary.label), [each.repository for each in target.repositories(deadline)]


def read_freshness(config: Config, now: datetime) -> FreshnessStatus | None:
    """The offline coverage, for the status. The files are read again only when they have changed."""
    try:
        options = options_under(config, {}, str)
        journal = Journal(options)
        if (receipts := _version(journal.receipts.path)) is None:
            return None
        named, versions = _named_job(options, options.definition_id), (receipts, _version(journal.log.path))
        with _READING:
            job, ledger, log, damaged = _read(journal.receipts.path, named, versions)
    except WipgateError as error:
        return FreshnessStatus(None, str(error))
    except OSError as error:
        return FreshnessStatus(None, f"{error.filename}: cannot be read: {error.strerror}.")
    if damaged and not ledger.trails:
        return FreshnessStatus(None, f"{journal.receipts.path}: has damaged lines, and no receipt of this job.")
    found = measure_coverage(job, None, ledger, log, sla_seconds=sla_seconds(options), now=now)
    return FreshnessStatus(shown_coverage(found, damaged))


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(found.st_mode):
        raise WipgateError("receipts_unavailable", f"{path}: is no regular file.")
    return version_of(found)


@lru_cache(maxsize=1)
def _read(path: Path, named: Job, _versions: object) -> tuple[Job, Ledger, FireLog, int]:
    """Nothing in it depends on the time, so ages go on growing while it is kept."""
    journal = Journal(Freshness(receipts_path=str(path)))
    events = list(journal.log.read(condensed=True))
    job = last_job(events, named)
    ledger = read_ledger(journal.receipts.read(condensed=True), job)
    return job, ledger, read_log(events, job), journal.receipts.damaged_count + journal.log.damaged_count
