"""The runner's only state: the receipts, and the log of fires beside them."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wipgate.policy._config import Freshness
from wipgate.policy._freshness import Job, is_event, is_receipt

from .._errors import WipgateError
from .._system.locks import open_lock, try_lock, unlock
from ._lines import Lines


class Journal:
    def __init__(self, options: Freshness) -> None:
        # However the file is named, one job has one lock.
        self._path = os.path.realpath(str(options.receipts_path))
        self.receipts = Lines(Path(self._path), is_receipt)
        self.log = Lines(Path(f"{self._path}.fires"), is_event)

    @contextmanager
    def turn(self, job: Job) -> Iterator[bool]:
        """Whether this is the job's only fire. The kernel frees the lock, so a killed one blocks nothing."""
        self.receipts.prepare()
        self.log.prepare()
        name = hashlib.sha256(f"{job.definition_id}\n{job.target}".encode()).hexdigest()[:16]
        try:
            descriptor = open_lock(f"{self._path}.{name}.lock")
        except OSError as error:
            raise WipgateError("receipts_unavailable", f"{error.filename}: {error.strerror}.") from error
        try:
            yield try_lock(descriptor)
        finally:
            unlock(descriptor)
