"""Blocking calls, kept off the event loop. A cancelled caller waits for its call to end, so that none is left over."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from threading import Thread


async def in_order(call: Callable[[], None]) -> None:
    """Short calls take turns on one thread, so that runs arrive in the order in which they were awaited."""
    await _finish(_short_calls(os.getpid()).submit(call), lambda: None)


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
    await _finish(done, on_cancel)


@cache
def _short_calls(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "wipgate-pools")


async def _finish(call: Future[None], on_cancel: Callable[[], None]) -> None:
    future = asyncio.wrap_future(call)
    try:
        await asyncio.shield(future)
    except asyncio.CancelledError:
        on_cancel()
        while not future.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(future)
        future.exception()
        raise
