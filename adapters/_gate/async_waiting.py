"""Waiting for a job on an event loop. All waiters of a gate share one bell, and a few threads for their looks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from threading import Event
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from wipgate.policy._tasks import EVERYONE, Step, Topics
from wipgate.policy._time import check_timeout

from .._errors import StoreError
from .._store.protocol import LOOK_AGAIN_SECONDS, Store
from .._store.waiting import Seen, Wait
from .._system.background import in_background
from .._system.doorbell import Doorbell
from .._system.threads import finish
from .._system.waiters import Line, Ring

T = TypeVar("T")

# On PostgreSQL each thread that is busy has a connection.
THREADS_MAX = 8
# However many wait, the other threads stay free for the call that will make room.
LOOKS_MAX = 2


class Threads:
    """Where a gate's blocking calls run."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS_MAX, "wipgate-call")

    def submit(self, call: Callable[[], T]) -> Future[T]:
        return self._pool.submit(copy_context().run, call)

    async def close(self, then: Callable[[], None]) -> None:
        """A later call gets new threads, as a `Gate` that was closed connects again."""
        used, self._pool = self._pool, ThreadPoolExecutor(THREADS_MAX, "wipgate-call")

        def close() -> None:
            used.shutdown()
            then()

        with ThreadPoolExecutor(1, "wipgate-close") as last:
            await finish(last.submit(close))


class Request(NamedTuple):
    """How one caller asks for a job.

    Attributes:
        line: The same for all who would get the same answer.
        look: Asks once, and may reserve.
        undo: Gives back the dispatch that a look has reserved.
    """

    line: str
    look: Callable[[], Seen[Step]]
    undo: Callable[[str], object]


class Waiters:
    def __init__(self, store: Store, threads: Threads) -> None:
        self._store, self._threads = store, threads
        self._looks = asyncio.Semaphore(LOOKS_MAX)
        self._lines = WeakValueDictionary[str, asyncio.Lock]()
        self._alarms = Line()
        self._listener: _Listener | None = None

    async def ask(self, request: Request, *, wait: bool, timeout: float | None) -> Step:
        """What `waiting.ask` does with a thread of its own."""
        check_timeout(timeout)
        cancelled = Event()
        attempt = partial(self._attempt, request, cancelled)
        if not wait and timeout is None:
            return await attempt(lambda: request.look().answer)
        waiting = Wait(request.look, timeout, unless=cancelled.is_set, rest=lambda _, seconds: cancelled.wait(seconds))

        async def look() -> Step:
            async with self._looks:
                return await attempt(waiting.look)

        step = await look()
        if not waiting.is_over:
            async with self._listening(request.line, waiting) as sleep:
                while not waiting.is_over:
                    await sleep()
                    step = await look()
        return step

    def join(self) -> None:
        """Block until the bell is closed, unless someone still waits."""
        if self._listener and not self._alarms:
            self._listener.thread.join()

    async def _attempt(self, request: Request, cancelled: Event, attempt: Callable[[], Step]) -> Step:
        """A transaction cannot be stopped, so a cancelled caller sees it out, and gives back what it reserved."""
        call = self._threads.submit(attempt)

        def stop() -> None:
            call.cancel()
            cancelled.set()

        try:
            return await finish(call, stop)
        except asyncio.CancelledError:
            if not call.cancelled() and call.exception() is None and (step := call.result()):
                await finish(self._threads.submit(partial(request.undo, str(step.dispatch))))
            raise

    @asynccontextmanager
    async def _listening(self, line: str, wait: Wait[Step]) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        async def sleep() -> None:
            self._alarms.aim(alarm, wait.seen.topics)
            with suppress(TimeoutError):
                async with asyncio.timeout(wait.seconds_to_sleep(len(self._lines))):
                    await alarm.wait()
            alarm.clear()

        with self._ringing(alarm := _Alarm()):
            async with self._first_in(line, wait.seconds_left()):
                # So a look follows at once, and no change falls between the last look and the listening.
                alarm.set()
                yield sleep

    @asynccontextmanager
    async def _first_in(self, line: str, seconds: float) -> AsyncIterator[None]:
        """Only the first of a line looks, so a change costs one look. One whose time is over gets a last look."""
        turn, is_first = self._lines.setdefault(line, asyncio.Lock()), False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    is_first = await turn.acquire()
            yield
        finally:
            if is_first:
                turn.release()

    @contextmanager
    def _ringing(self, alarm: "_Alarm") -> Iterator[None]:
        if self._listener is None or not self._alarms:
            ring = partial(asyncio.get_running_loop().call_soon_threadsafe, self._alarms.ring)
            self._listener = _Listener(self._store, ring, after=self._listener)
        self._alarms.join(alarm)
        try:
            yield
        finally:
            self._alarms.leave(alarm)
            if not self._alarms:
                self._listener.stop()


class _Alarm(asyncio.Event):
    def __call__(self, _: Topics) -> None:
        self.set()


class _Listener:
    """The one thread that blocks on the store's bell."""

    def __init__(self, store: Store, ring: Ring, *, after: "_Listener | None") -> None:
        self._bell: Doorbell | None = None
        self._stopped = False
        self.thread = in_background(partial(self._listen, store, ring, after), "wipgate-bell")

    def stop(self) -> None:
        self._stopped = True
        if self._bell:
            self._bell.ring()

    def _listen(self, store: Store, ring: Ring, earlier: "_Listener | None") -> None:
        if earlier:
            earlier.thread.join()
        # With no bell the waiters still look again by themselves. A loop that is closed has none left.
        with suppress(StoreError, RuntimeError), closing(store.listen_for_tasks()) as self._bell:
            # For a change that came before the bell was there.
            ring(EVERYONE)
            while not self._stopped:
                if topics := self._bell.wait(LOOK_AGAIN_SECONDS):
                    ring(topics)
