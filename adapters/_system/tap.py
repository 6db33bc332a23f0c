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
from .outlet import outlet_to, write_all

CHUNK_BYTES = 64 * 1024
_HELD_UP_SECONDS = 0.01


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
    """What is written to `inlet` goes to `hear`, and to any `target`. No fault of the target's reaches the writer.

    `on_delay` is called while a slow reader holds the writer up. `fault` is why a file has not taken it all.
    """

    def __init__(self, target: int | None, hear: Callable[[bytes], object], on_delay: Callable[[], object]) -> None:
        self._target, self._hear, self._on_delay = target, hear, on_delay
        self.outlet = None if target is None else outlet_to(target)
        self.fault: OSError | None = None
        self._source, self.inlet = os.pipe()
        self._ended, self._end = os.pipe()
        self._is_over = threading.Event()
        self._pump = in_background(self._pass_on, "wipgate-tap")

    def end(self) -> None:
        """Once the command is gone. It waits neither for a reader, nor for others who still hold the inlet."""
        if self._is_over.is_set():
            return
        self._is_over.set()
        os.write(self._end, b".")
        self._pump.join()
        for each in (self.inlet, self._end, self._ended):
            os.close(each)
        if waiting := int.from_bytes(fcntl.ioctl(self._source, termios.FIONREAD, bytes(4)), sys.byteorder):
            self._take(os.read(self._source, waiting))

    def close(self, *, hand_over: bool) -> None:
        """With `hand_over`, what the command has left running may go on writing, even after this process has ended."""
        self.end()
        if hand_over and self._target is not None and _poll(0, self._source) != [(self._source, select.POLLHUP)]:
            streams = [(os.POSIX_SPAWN_DUP2, self._source, 0), (os.POSIX_SPAWN_DUP2, self._target, 1)]
            with suppress(OSError):
                os.posix_spawnp("cat", ["cat"], {}, file_actions=[*streams, (os.POSIX_SPAWN_CLOSE, 2)], setsid=True)
        os.close(self._source)

    def _pass_on(self) -> None:
        while True:
            _poll(None, self._source, self._ended)
            while self.outlet and self.outlet.holds_up and not self._is_over.wait(_HELD_UP_SECONDS):
                self._on_delay()
            if self._is_over.is_set():
                return
            self._take(os.read(self._source, CHUNK_BYTES))

    def _take(self, chunk: bytes) -> None:
        self._hear(chunk)
        if self.outlet:
            self.outlet.write(chunk)
        elif self._target is not None:
            try:
                write_all(self._target, chunk)
            except OSError as error:
                self.fault = error


def _poll(milliseconds: int | None, *descriptors: int) -> list[tuple[int, int]]:
    poll = select.poll()
    for each in descriptors:
        poll.register(each, select.POLLIN)
    return poll.poll(milliseconds)
