"""Reading a command's output on its way to where it would have gone."""

import fcntl
import os
import select
import sys
import termios
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from .background import in_background
from .outlet import outlet_to, write_all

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


class Channel:
    """What is written to `inlet` goes to `hear`, and to any `target`. No fault of the target's reaches the writer.

    `fault` is why a file has not taken it all. One that `lasts` reaches its target even once it is closed, or this
    process is killed.
    """

    def __init__(self, target: int | None, hear: Callable[[bytes], object], *, lasts: bool) -> None:
        self._target, self._hear = target, hear
        self.outlet = None if target is None else outlet_to(target)
        self.fault: OSError | None = None
        self.source, self.inlet = os.pipe()
        self._relay = _relay(self.source, target) if lasts and target is not None else None

    def pass_on(self) -> None:
        """All that is in the pipe, if anything is."""
        if not (waiting := int.from_bytes(fcntl.ioctl(self.source, termios.FIONREAD, bytes(4)), sys.byteorder)):
            return
        self._hear(chunk := os.read(self.source, waiting))
        if self.outlet:
            self.outlet.write(chunk)
        elif self._target is not None:
            try:
                write_all(self._target, chunk)
            except OSError as error:
                self.fault = error

    def close(self) -> None:
        os.close(self.inlet)
        if self._relay:
            pid, cue = self._relay
            os.close(cue)
            if _poll(0, self.source) == [(self.source, select.POLLHUP)]:
                with suppress(ChildProcessError):
                    os.waitpid(pid, 0)
        os.close(self.source)


def _relay(source: int, target: int) -> tuple[int, int] | None:
    """A process that takes over the copying once a pipe of ours is closed. Gives its id, and that pipe."""
    cued, cue = os.pipe()
    streams = [(os.POSIX_SPAWN_DUP2, each, number) for number, each in enumerate((source, target, cued))]
    shell, path = ["/bin/sh", "-c", "read -r _ <&2; exec cat"], {"PATH": os.environ.get("PATH", os.defpath)}
    try:
        # A group keeps Ctrl-C from it. Not every build of Python can give it a session.
        return os.posix_spawn(shell[0], shell, path, file_actions=streams, setpgroup=0), cue
    except OSError:
        os.close(cue)
        return None
    finally:
        os.close(cued)


class Tap:
    """Passes on the channels' output. `on_delay` is called while a slow reader holds the writer up.

    Two pipes do not tell which was written first. The later channel goes last, so that an error is never buried.
    """

    def __init__(self, channels: Sequence[Channel], on_delay: Callable[[], object]) -> None:
        self._channels, self._on_delay = channels, on_delay
        self._ended, self._end = os.pipe()
        self._is_over = threading.Event()
        self._pump = in_background(self._pass_on, "wipgate-tap")

    def end(self) -> None:
        """Once the command is gone. It waits neither for a reader, nor for others who still hold an inlet."""
        self._is_over.set()
        os.write(self._end, b".")
        self._pump.join()
        os.close(self._end)
        os.close(self._ended)
        for each in self._channels:
            each.pass_on()

    def _pass_on(self) -> None:
        outlets = [each.outlet for each in self._channels if each.outlet]
        while True:
            ready = dict(_poll(None, self._ended, *(each.source for each in self._channels)))
            while any(each.holds_up for each in outlets) and not self._is_over.wait(_HELD_UP_SECONDS):
                self._on_delay()
            if self._is_over.is_set():
                return
            for each in self._channels:
                if each.source in ready:
                    each.pass_on()


def _poll(milliseconds: int | None, *descriptors: int) -> list[tuple[int, int]]:
    poll = select.poll()
    for each in descriptors:
        poll.register(each, select.POLLIN)
    return poll.poll(milliseconds)
