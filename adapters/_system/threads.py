"""Blocking calls, kept off the event loop. A cancelled caller waits for its call to end, so that none is left over."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


async def in_order(call: Callable[[], None]) -> None:
    """Short calls take turns on one thread, so that runs arrive in the order in which they were awaited."""
    await finish(_short_calls(os.getpid()).submit(call))


async def in_own_thread(call: Callable[[], None], *, on_cancel: Callable[[], None]) -> None:
    """A wait may be long, and enough of them would fill any pool of threads."""
    done: Future[None] = Future()

    def run() -> None:
        try:
            call()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    Thread(target=run, name="wipgate-wait", daemon=True).start()
    await finish(done, on_cancel)


@cache
def _short_calls(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "wipgate-pools")


async def finish(call: Future[T], on_cancel: Callable[[], object] = lambda: None) -> T:
    future = asyncio.wrap_future(call)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        on_cancel()
        while not future.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(future)
        future.exception()
        raise
