"""The offline coverage, for the status. The files are read again only when they have changed."""

import os
import stat
import threading
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from wipgate.policy import Config
from wipgate.policy._config import Freshness
from wipgate.policy._freshness import (
    FireLog,
    Job,
    Ledger,
    coverage,
    last_job,
    read_ledger,
    read_log,
    shown_coverage,
    sla_seconds,
)
from wipgate.policy._status import FreshnessStatus

from .._errors import WipgateError
from ._journal import Journal
from ._options import options_under
from ._reading import named_job

# Requests that arrive together wait for one reading.
_READING = threading.Lock()


def read_freshness(config: Config, now: datetime) -> FreshnessStatus | None:
    try:
        options = options_under(config, {}, str)
        journal = Journal(options)
        if (receipts := _version(journal.receipts.path)) is None:
            return None
        named, versions = named_job(options, options.definition_id), (receipts, _version(journal.log.path))
        with _READING:
            job, ledger, log, damaged = _read(journal.receipts.path, named, versions)
    except WipgateError as error:
        return FreshnessStatus(None, str(error))
    except OSError as error:
        return FreshnessStatus(None, f"{error.filename}: cannot be read: {error.strerror}.")
    if damaged and not ledger.trails:
        return FreshnessStatus(None, f"{journal.receipts.path}: has damaged lines, and no receipt of this job.")
    found = coverage(job, None, ledger, log, sla_seconds=sla_seconds(options), now=now)
    return FreshnessStatus(shown_coverage(found, damaged))


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(found.st_mode):
        raise WipgateError("receipts_unavailable", f"{path}: is no regular file.")
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@lru_cache(maxsize=1)
def _read(path: Path, named: Job, _versions: object) -> tuple[Job, Ledger, FireLog, int]:
    """Nothing in it depends on the time, so ages go on growing while it is kept."""
    journal = Journal(Freshness(receipts_path=str(path)))
    events = list(journal.log.read())
    job = last_job(events, named)
    ledger = read_ledger(journal.receipts.read(), job)
    return job, ledger, read_log(events, job), journal.receipts.damaged_count + journal.log.damaged_count
