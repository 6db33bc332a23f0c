"""Running the user's command as if the shell had: same streams, same terminal, same signals."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TypedDict, Unpack

from wipgate.policy._secrets import NOTIFY_VARIABLE

from .._errors import WipgateError
from .background import FROM_OUTSIDE, in_background

TOKEN_VARIABLE = "WIPGATE_FORGE_TOKEN"
HUB_TOKEN_VARIABLE = "WIPGATE_HUB_TOKEN"
TOKEN_VARIABLES = (TOKEN_VARIABLE, HUB_TOKEN_VARIABLE, NOTIFY_VARIABLE)
# These are `gh`'s. We borrow them, and a command keeps them.
GH_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
GH_SERVER_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
GH_VARIABLES = GH_CLOUD_VARIABLES + GH_SERVER_VARIABLES

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


class CannotRun(WipgateError):
    """The command is missing or cannot be executed."""


class CannotEnter(WipgateError):
    """The folder that the command was to run in is gone, or closed to us."""


def require_program(command: Sequence[str]) -> str:
    """Fail before anything is reserved for a command that cannot run. Gives its whole path."""
    if (path := shutil.which(command[0])) is None:
        exists = os.sep in command[0] and os.path.exists(command[0])
        raise _cannot_run(command[0], PermissionError(0, "it is not executable") if exists else FileNotFoundError())
    return os.path.abspath(path)


def environment(**variables: str | None) -> dict[str, str]:
    """Ours, without our tokens and the addresses of alerts. None takes a variable out."""
    merged = {**os.environ, **dict.fromkeys(TOKEN_VARIABLES), **variables}
    return {name: value for name, value in merged.items() if value is not None}


def exit_status(returncode: int) -> int:
    return returncode if returncode >= 0 else 128 - returncode


class Spawning(TypedDict, total=False):
    cwd: str | None
    stdin: int | None
    stdout: int | None
    stderr: int | None
    process_group: int | None


def own_group() -> int | None:
    """A `process_group` from which a script's `kill 0` does not reach us. At a terminal, it must be ours."""
    return None if _in_foreground() else 0


class Child:
    """A command, by default in our own process group. A signal that comes before it runs is kept for it.

    If it `is_sole`, this process is there for it alone, and so may take over its signals and its orphans.
    """

    def __init__(self, *, is_sole: bool) -> None:
        self.is_sole = is_sole
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        self._received: set[int] = set()

    def spawn(self, command: Sequence[str], variables: Mapping[str, str | None], **how: Unpack[Spawning]) -> int:
        """Gives the command's process id."""
        try:
            # What our caller passed down, such as make's jobserver, goes on; our own descriptors close on exec.
            self._process = subprocess.Popen(command, env=environment(**variables), close_fds=False, **how)
        except OSError as error:
            if (folder := how.get("cwd")) is not None and error.filename == folder:
                problem = f"The checkout {folder!r} cannot be entered: {error.strerror}."
                raise CannotEnter("invalid_file", problem) from error
            raise _cannot_run(command[0], error) from error
        for number in self._early:
            self._process.send_signal(number)
        return self._process.pid

    def wait(self, on_orphan: Callable[[], object] = lambda: None) -> int:
        """`on_orphan` is called whenever another child of this process may have died."""
        assert self._process is not None
        if sys.platform == "linux" and self.is_sole:
            self._forward_by_sender(self._process, on_orphan)
        return exit_status(self._process.wait())

    @property
    def interrupted(self) -> bool:
        """Whether the command died of a Ctrl-C that was meant for us too."""
        died = self._process is not None and self._process.returncode == -signal.SIGINT
        return died and signal.SIGINT in self._received

    @property
    def spawned(self) -> bool:
        return self._process is not None

    @property
    def has_exited(self) -> bool:
        return self._process is not None and self._process.returncode is not None

    @property
    def told_to_end(self) -> bool:
        """Whether this process got a signal that asks it to end."""
        return not self._received.isdisjoint((signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM))

    if sys.platform == "linux":

        def _forward_by_sender(self, process: "subprocess.Popen[bytes]", on_orphan: Callable[[], object]) -> None:
            """Until the command ends. Linux names a signal's sender, so `kill -INT` is told from the keyboard's."""
            awaited = {signal.SIGCHLD, *(each for each in FROM_OUTSIDE if signal.getsignal(each) == self._forward)}
            listener = threading.get_ident()

            def reap() -> None:
                process.wait()
                # The kernel's own SIGCHLD may go to any thread.
                signal.pthread_kill(listener, signal.SIGCHLD)

            before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
            try:
                in_background(reap, "wipgate-reap")
                while process.returncode is None:
                    on_orphan()
                    sent = signal.sigwaitinfo(awaited)
                    self._received.add(sent.si_signo)
                    # A code above zero is the kernel's, here the terminal's, which has told the command too.
                    typed = sent.si_signo in _FROM_KEYBOARD and sent.si_code > 0
                    if sent.si_signo != signal.SIGCHLD and not typed:
                        process.send_signal(sent.si_signo)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _forward(self, number: int, _: object) -> None:
        self._received.add(number)
        if self._process is None:
            self._early.append(number)
        elif number not in _FROM_KEYBOARD or not _in_foreground():
            self._process.send_signal(number)


@contextmanager
def forwarding_signals() -> Iterator[Child]:
    child = Child(is_sole=True)
    with handling(FROM_OUTSIDE, child._forward):
        yield child


@contextmanager
def handling(numbers: Sequence[int], handler: Callable[[int, object], object] | signal.Handlers) -> Iterator[None]:
    # An ignored signal stays ignored, for the command too, as under nohup.
    before = {each: signal.signal(each, handler) for each in numbers if signal.getsignal(each) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def dying_of_interrupt() -> Iterator[None]:
    """After Ctrl-C a shell goes on with its script, unless its command died of the signal. Exiting 130 won't do."""
    try:
        yield
    except KeyboardInterrupt:
        with suppress(OSError):
            sys.stdout.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        raise


def _in_foreground() -> bool:
    """Then the terminal has sent Ctrl-C to the command too, and a second one would read as impatience."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _cannot_run(program: str, error: OSError) -> CannotRun:
    if isinstance(error, FileNotFoundError) and shutil.which(program):
        problem = "the interpreter that it names was not found. Check its #! line, and that it has no Windows line ends"
        return CannotRun("command_not_found", f"The command {program!r} is there, but {problem}.")
    if isinstance(error, FileNotFoundError):
        return CannotRun("command_not_found", f"The command {program!r} was not found. Check its name and PATH.")
    return CannotRun("command_not_executable", f"The command {program!r} cannot be run: {error.strerror}.")
