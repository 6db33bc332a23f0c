"""`AsyncGate`: a `Gate` for asyncio. Its methods take their signatures and docstrings from `Gate`'s."""

import inspect
from asyncio import CancelledError
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, asynccontextmanager, closing
from functools import partial, update_wrapper
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from wipgate.policy._queue import Selection
from wipgate.policy._tasks import CloseOn, Delivery, Step

from .._store.location import Clock, Location
from .._store.retry import REPEATABLE, WHILE_AWAY, retrying
from .._system.room import require_room
from .._system.threads import finish
from .async_waiting import Request, Threads, Waiters
from .gate import Gate
from .jobs import Job, doing, placing, taker_for
from .queueing import Taker
from .running.attending import Attendant
from .running.sites import Placed
from .starting import confirm_sent, look_at, prepared
from .workspaces.options import Workspaces

P = ParamSpec("P")
T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., object])


def _described_as(method: Callable[..., object], function: Function) -> Function:
    """For `help` and `inspect`. The example is left out, since it has no `await`."""
    update_wrapper(function, inspect.unwrap(method))
    function.__qualname__ = f"Async{method.__qualname__}"
    function.__doc__ = (method.__doc__ or "").partition("Example:")[0].rstrip()
    return function


def _coroutine(
    method: Callable[Concatenate[Gate, P], T], body: Callable[..., Coroutine[Any, Any, T]] | None = None
) -> Callable[Concatenate["AsyncGate", P], Coroutine[Any, Any, T]]:
    """A method like this one of `Gate`. Unless it has a `body` of its own, it calls that one in a thread."""

    async def call(self: "AsyncGate", /, *args: P.args, **kwargs: P.kwargs) -> T:
        if body is not None:
            return await body(self, *args, **kwargs)
        running = self._threads.submit(partial(method, self._gate, *args, **kwargs))
        return await finish(running, running.cancel)

    return _described_as(method, call)


def _block(
    method: Callable[Concatenate[Gate, P], AbstractContextManager[T]], body: Callable[..., AsyncIterator[T]]
) -> Callable[Concatenate["AsyncGate", P], AbstractAsyncContextManager[T]]:
    return _described_as(method, asynccontextmanager(body))


class AsyncGate:
    """A `Gate` for one event loop. Open it with `AsyncGate.open`, or wrap a gate that you have.

    Its methods are those of `Gate`, as coroutines, and `job` is for `async with`. A waiter costs no thread. A cancelled
    `start`, `next` or `job` leaves nothing reserved. Any other call that has begun is seen out, and takes effect.

    Example:
        >>> import asyncio
        >>> from wipgate.adapters import AsyncGate
        >>> async def foreman():
        ...     async with AsyncGate.open("async-store") as gate:
        ...         await gate.configure({"schema_version": 9})
        ...         await gate.admit("fix-12", repository="acme/api")
        ...         async with gate.job(wait=True) as job:
        ...             print("run an agent on", job.task)
        >>> asyncio.run(foreman())
        run an agent on fix-12
    """

    def __init__(self, gate: Gate) -> None:
        self._gate, self._store, self._threads = gate, gate._store, Threads()
        self._waiters = Waiters(self._store, self._threads)

    @classmethod
    def open(cls, location: Location | None = None, *, clock: Clock | None = None, actor: str | None = None) -> Self:
        """Open a store, with the arguments of `Gate.open`. Nothing is read or created yet, so it needs no `await`."""
        return cls(Gate.open(location, clock=clock, actor=actor))

    async def close(self) -> None:
        """End the gate's threads and connections, as leaving an `async with` block does. This closes no task."""

        def close() -> None:
            self._waiters.join()
            self._gate.close()

        await self._threads.close(then=close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _start(self, task: str, *, wait: bool = False, timeout: float | None = None, **options: Any) -> Step:
        look = partial(look_at, partial(self._gate.start, task, **options))
        request = Request(repr((task, options)), look, self._give_back)
        return await self._waiters.ask(request, wait=wait, timeout=timeout)

    async def _next(self, **options: Any) -> Step:
        return (await self._take(None, **options))[0]

    async def _job(self, *, close_on: CloseOn | None = None, **options: Any) -> AsyncIterator[Job]:
        require_room()
        attendant = Attendant(self._store, queued=True, close_on=close_on, runs_command=False)
        # Until the block has the job, it can still become `not_sent`, which frees its task's slot.
        attendant.status = Delivery.SENDING
        ending = ExitStack()
        ending.enter_context(closing(attendant))
        try:
            step, taker = await self._take(attendant, **options)
            prepared(step)
            enter = partial(ending.enter_context, placing(self._store, options.get("workspaces"), taker.assignment))
            placed = await self._prepare(enter, str(step.dispatch)) if options.get("workspaces") else enter()
            job = ending.enter_context(doing(Job(self._store, attendant, placed, options.get("max_seconds"))))
            # It is not awaited here, since a cancellation must not fall between this write and the block.
            sent = self._threads.submit(partial(retrying, partial(confirm_sent, self._store, job.dispatch), WHILE_AWAY))
            ending.callback(sent.result)
            yield job
        except BaseException as error:
            await finish(self._threads.submit(partial(ending.__exit__, type(error), error, error.__traceback__)))
            raise
        await finish(self._threads.submit(ending.close))

    async def _prepare(self, enter: Callable[[], Placed], dispatch: str) -> Placed:
        """Git cannot be stopped, so a cancelled caller sees it out, and gives the job back."""
        call = self._threads.submit(enter)
        try:
            return await finish(call, call.cancel)
        except CancelledError:
            if call.cancelled() or call.exception() is None:
                await finish(self._threads.submit(partial(self._give_back, dispatch)))
            raise

    async def _take(
        self,
        attendant: Attendant | None,
        *,
        wait: bool = False,
        timeout: float | None = None,
        max_seconds: float | None = None,
        workspaces: Workspaces | None = None,
        **filters: Any,
    ) -> tuple[Step, Taker]:
        selection = Selection(**filters, workspace=workspaces is not None)
        taker = taker_for(self._store, selection, max_seconds, attendant, workspaces)
        request = Request(repr(selection), taker.look, self._give_back)
        return await self._waiters.ask(request, wait=wait, timeout=timeout), taker

    def _give_back(self, dispatch: str) -> None:
        retrying(partial(self._gate.settle, dispatch, "not_sent"), REPEATABLE)

    start = _coroutine(Gate.start, _start)
    next = _coroutine(Gate.next, _next)
    job = _block(Gate.job, _job)

    admit = _coroutine(Gate.admit)
    alert = _coroutine(Gate.alert)
    allow = _coroutine(Gate.allow)
    cancel = _coroutine(Gate.cancel)
    capacity = _coroutine(Gate.capacity)
    check = _coroutine(Gate.check)
    close_task = _coroutine(Gate.close_task)
    configuration = _coroutine(Gate.configuration)
    configure = _coroutine(Gate.configure)
    enroll = _coroutine(Gate.enroll)
    escalate = _coroutine(Gate.escalate)
    events = _coroutine(Gate.events)
    evidence = _coroutine(Gate.evidence)
    explain = _coroutine(Gate.explain)
    give_up = _coroutine(Gate.give_up)
    hold = _coroutine(Gate.hold)
    holds = _coroutine(Gate.holds)
    launch = _coroutine(Gate.launch)
    queue = _coroutine(Gate.queue)
    quota = _coroutine(Gate.quota)
    spend = _coroutine(Gate.spend)
    readback = _coroutine(Gate.readback)
    ready = _coroutine(Gate.ready)
    record = _coroutine(Gate.record)
    register = _coroutine(Gate.register)
    report = _coroutine(Gate.report)
    resolve = _coroutine(Gate.resolve)
    resume = _coroutine(Gate.resume)
    retry = _coroutine(Gate.retry)
    revoke = _coroutine(Gate.revoke)
    settle = _coroutine(Gate.settle)
    show = _coroutine(Gate.show)
    status = _coroutine(Gate.status)
    sync = _coroutine(Gate.sync)
