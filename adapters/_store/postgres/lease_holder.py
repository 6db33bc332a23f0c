"""Letting a command inherit a lease, without handing it a connection to the database."""

import os
import subprocess


class LeaseHolder:
    """A shell holds the connection open until the last process with the other end of its pipe is gone."""

    def __init__(self) -> None:
        self._reader, self._inherited = os.pipe()
        os.set_inheritable(self._inherited, True)
        self._shell: subprocess.Popen[bytes] | None = None

    def hold(self, socket: int) -> None:
        self._dismiss()
        quiet = subprocess.DEVNULL
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", "while read -r line; do :; done"],
            env={},
            stdin=self._reader,
            stdout=quiet,
            stderr=quiet,
            pass_fds=[socket],
            start_new_session=True,
        )

    def close(self) -> None:
        self._dismiss()
        os.close(self._reader)
        os.close(self._inherited)

    def _dismiss(self) -> None:
        if self._shell is not None:
            self._shell.kill()
            self._shell.wait()
