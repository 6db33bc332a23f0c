import math
import signal
import threading
import time
from collections.abc import Callable

FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


def in_background(call: Callable[[], None], name: str) -> threading.Thread:
    """A thread that takes no signals. If it took one, Python's handler would wait until the main thread next woke."""
    thread = threading.Thread(target=call, name=name, daemon=True)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, (*FROM_OUTSIDE, signal.SIGCHLD))
        thread.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    except BaseException:
        # An interrupt could land at the top of a `finally`, and leave this thread deaf for good.
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        raise
    return thread


def deadline_after(seconds: float | None) -> float:
    """On the monotonic clock. With None it never comes."""
    return time.monotonic() + (math.inf if seconds is None else seconds)
