"""Processes that take turns, and may crash. Each is a thread, which runs only while the episode waits for it."""

import threading
from contextlib import contextmanager

from wipgate.policy._leases import ProcessId


class Crash(BaseException):
    """Every later pause raises it too, so whatever cleans up cannot write to the store or reach the forge."""


class Process(threading.Thread):
    def __init__(self, host, pid, call):
        super().__init__(daemon=True)
        self.host, self.id, self.call = host, ProcessId(host, pid, 0.0), call
        self.has_crashed, self.has_ended, self._error, self._pauses = False, False, None, 0
        self._may_go, self._has_paused = threading.Lock(), threading.Lock()
        self._may_go.acquire()
        self._has_paused.acquire()
        self.start()

    def run(self):
        self._may_go.acquire()
        try:
            self.call()
        except Crash:
            pass
        except BaseException as error:
            self._error = error
        self.has_ended = True
        self._has_paused.release()

    def go_on(self, pauses=1):
        """It stops at the last of so many pauses, or at its end."""
        self._pauses = pauses
        self._may_go.release()
        self._has_paused.acquire()
        if self._error:
            raise self._error

    def crash(self):
        self.has_crashed = True
        self.go_on()

    def pause(self):
        self._pauses -= 1
        if not (self._pauses or self.has_crashed):
            self._has_paused.release()
            self._may_go.acquire()
        if self.has_crashed:
            raise Crash


def current():
    """None for the episode itself."""
    return thread if isinstance(thread := threading.current_thread(), Process) else None


def pause():
    if process := current():
        process.pause()


def pausing_before(write):
    @contextmanager
    def paused(**options):
        pause()
        with write(**options) as transaction:
            yield transaction

    return paused
