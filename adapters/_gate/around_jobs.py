"""What is done around a job from the queue. A caller with no workspaces loads neither git nor the forges."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from wipgate.policy._queue import Selection

from .._errors import WipgateError
from .._lazy import lazy_modules
from .._store.protocol import Store
from .forge.news import Published
from .running.attending import Assignment
from .running.sites import Placed, Site, in_job_folder, unplaced
from .workspaces.options import Workspaces

if TYPE_CHECKING:
    from .forge import publishing
    from .workspaces import placing
else:
    placing, publishing = lazy_modules(__package__, "workspaces.placing forge.publishing")

CATCH_UP_SECONDS = 30


def place(store: Store, options: Workspaces | None, assignment: Assignment) -> AbstractContextManager[Placed]:
    """Raises `NotPrepared`."""
    if options is None:
        return nullcontext(unplaced(store, assignment))
    return placing.in_workspace(store, options, assignment)


@contextmanager
def site_for(store: Store, options: Workspaces | None, assignment: Assignment) -> Iterator[Site]:
    with place(store, options, assignment) as placed, in_job_folder(store, placed) as site:
        yield site


def published(store: Store, options: Workspaces | None, task: str) -> list[Published]:
    """Right after a job of that task. What a fault leaves undone stays due, and is told by whoever catches up."""
    if options is not None:
        with suppress(WipgateError, OSError):
            return publishing.publish(store, options, task)
    return []


class CatchingUp:
    """For a caller with no `work` beside it, who calls this at each look for a job."""

    def __init__(
        self,
        store: Store,
        options: Workspaces | None,
        selection: Selection,
        tell: Callable[[Published], object] = lambda _: None,
    ) -> None:
        self._store, self._options, self._selection, self._tell = store, options, selection, tell
        self._due_at = -math.inf

    def __call__(self) -> None:
        if self._options and time.monotonic() >= self._due_at:
            for each in publishing.publish_all(self._store, self._options, self._selection):
                self._tell(each)
            self._due_at = time.monotonic() + CATCH_UP_SECONDS
