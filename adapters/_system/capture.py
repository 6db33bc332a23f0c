"""Running a program within a time limit and a bound on its output."""

import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from . import marks, sweep

OUTPUT_BYTES_MAX = 1024 * 1024
# How soon an exit is noticed when a child of the program keeps its pipes open.
LOOK_SECONDS = 0.05

_CHUNK_BYTES = 65536


class Captured(NamedTuple):
    """`status` is None if the program could not be run or ran out of time.

    Of output past the bound, `out` keeps the start and `err` the end.
    """

    status: int | None
    out: bytes
    err: bytes

    @property
    def last_words(self) -> str:
        return (self.err.strip() or self.out.strip()).rpartition(b"\n")[2].decode(errors="replace")


def capture(
    command: Sequence[str],
    *,
    seconds: float,
    env: Mapping[str, str],
    cwd: Path | str | None = None,
    guarded: bool = False,
    stdin: int = subprocess.DEVNULL,
    out_bytes_max: int = OUTPUT_BYTES_MAX,
) -> Captured:
    """Nothing that the program started outlives the call, but for a daemon of one that exits by itself.

    If `guarded`, it also ends when this process is killed.
    """
    if seconds <= 0:
        return Captured(None, b"", b"")
    deadline = time.monotonic() + seconds
    out, err = bytearray(), bytearray()
    status, mark = None, f"c-{os.urandom(10).hex()}"
    with ExitStack() as stack:
        try:
            tell_guard = stack.enter_context(_guard(mark)) if guarded else None
            # No `preexec_fn`: it would run Python's hooks for a fork, which other threads can break.
            process = subprocess.Popen(
                command,
                env={**env, marks.VARIABLE: " ".join([*marks.marks_in(env), mark])},
                cwd=cwd,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            return Captured(None, b"", str(error).encode(errors="replace"))
        with process:
            try:
                if tell_guard:
                    tell_guard(process.pid)
                _drain(process, out, err, deadline, out_bytes_max)
                with suppress(subprocess.TimeoutExpired):
                    status = process.wait(max(0.0, deadline - time.monotonic()))
            finally:
                if status is None:
                    from .processes import kill_tree

                    kill_tree(process.pid)
                sweep.kill_session(process.pid, mark if status is None else "")
    return Captured(status, bytes(out), bytes(err))


@contextmanager
def _guard(mark: str) -> Iterator[Callable[[int], object]]:
    """A shell waits for the end of a pipe that only this process holds, and then ends the program's session.

    Until it is told the session's leader, it knows the program by its mark alone.
    """
    script = 'read -r leader && { read -r _; kill -s KILL -- "-$leader"; }; exec "$0" -I -S "$1" "$2" $leader'
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", script, sys.executable, sweep.__file__, mark],
        env={},
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    ) as guard:
        assert guard.stdin is not None
        pipe = guard.stdin.fileno()
        yield lambda leader: os.write(pipe, b"%d\n" % leader)
        # After an interruption, which may have come in the middle of the start, the guard does its work.
        guard.kill()


def _drain(process: "subprocess.Popen[bytes]", out: bytearray, err: bytearray, deadline: float, out_max: int) -> None:
    # Once the program has exited, only what the pipes can still hold is its own.
    reads_left = 2 * OUTPUT_BYTES_MAX // _CHUNK_BYTES
    with selectors.DefaultSelector() as selector:
        for stream, kept in ((process.stdout, out), (process.stderr, err)):
            if stream is not None:
                selector.register(stream, selectors.EVENT_READ, kept)
        while selector.get_map() and reads_left and (left := deadline - time.monotonic()) > 0:
            exited = process.poll() is not None
            events = selector.select(0 if exited else min(left, LOOK_SECONDS))
            if exited and not events:
                return
            reads_left -= exited
            for key, _ in events:
                if chunk := os.read(key.fd, _CHUNK_BYTES):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            del out[out_max:], err[:-OUTPUT_BYTES_MAX]
