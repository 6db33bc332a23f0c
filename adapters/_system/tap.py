"""Reading a command's output on its way to where it would have gone."""

import fcntl
import os
import select
import sys
import termios
import threading
from collections.abc import Callable
from contextlib import suppress

from .background import in_background

CHUNK_BYTES = 64 * 1024
# Even after a job was stopped, a reader has this long to take the last of its output.
LAST_CALL_SECONDS = 1.0


class Lines:
    """Cuts chunks into lines, and skips those of more than `bytes_max`."""

    def __init__(self, on_line: Callable[[bytes], object], bytes_max: int) -> None:
        self._on_line, self._bytes_max, self._line = on_line, bytes_max, bytearray()

    def feed(self, chunk: bytes) -> None:
        for number, part in enumerate(chunk.split(b"\n")):
            if number:
                self.end_line()
            if len(self._line) <= self._bytes_max:
                self._line += part

    def end_line(self) -> None:
        if 0 < len(self._line) <= self._bytes_max:
            self._on_line(bytes(self._line))
        self._line.clear()


class Tap:
    """What is written to `inlet` goes to `lines` and to `target`. A slow target slows the writer, as any pipe does."""

    def __init__(self, target: int, lines: Lines) -> None:
        self._target, self._lines = os.dup(target), lines
        self._source, self.inlet = os.pipe()
        self._ended, self._end = os.pipe()
        self._reading = threading.Lock()
        self._last: bytes | None = None
        self._pump = in_background(self._pass_on, "wipgate-tap")

    def end(self) -> None:
        """Once the command is gone. It waits neither for the target, nor for others who still hold the inlet."""
        with self._reading:
            if self._last is not None:
                return
            waiting = int.from_bytes(fcntl.ioctl(self._source, termios.FIONREAD, bytes(4)), sys.byteorder)
            self._last = os.read(self._source, waiting) if waiting else b""
            self._lines.feed(self._last)
            self._lines.end_line()
            os.close(self.inlet)
            os.close(self._end)

    def flush(self, is_in_a_hurry: Callable[[], bool]) -> None:
        """Wait until the target has taken it all."""
        self.end()
        self._pump.join(LAST_CALL_SECONDS)
        while self._pump.is_alive() and not is_in_a_hurry():
            self._pump.join(LAST_CALL_SECONDS)

    def _pass_on(self) -> None:
        while self._last is None:
            _wait(select.POLLIN, self._source, self._ended)
            with self._reading:
                chunk = os.read(self._source, CHUNK_BYTES) if self._last is None else b""
                self._lines.feed(chunk)
            self._write(chunk)
        self._write(self._last)
        for each in (self._source, self._ended, self._target):
            os.close(each)

    def _write(self, chunk: bytes) -> None:
        # The job goes on, and is still heard, when its reader is gone or the disk is full.
        with suppress(OSError):
            while chunk:
                try:
                    chunk = chunk[os.write(self._target, chunk) :]
                except BlockingIOError:
                    # Whoever shares the target can make it non-blocking, and Node.js does.
                    _wait(select.POLLOUT, self._target)


def _wait(event: int, *descriptors: int) -> None:
    poll = select.poll()
    for each in descriptors:
        poll.register(each, event)
    poll.poll()
