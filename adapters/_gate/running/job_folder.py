"""A job's private folder: all that its command needs, so that it needs no store."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from returns.result import Result, Success

from wipgate.policy import Refusal
from wipgate.policy._queue import JobResult, parse_result
from wipgate.policy._refusal import refuse

from ..._errors import InputError
from ..._files.json_ import parse_record
from ..._files.text import MIB, Malformed, decode_text
from ..._system.folders import remove_tree

PROMPT, RESULT = "prompt", "result.json"
# Room for the longest report, however it is escaped.
RESULT_BYTES_MAX = 8 * MIB


@contextmanager
def job_folder(path: str, brief: str, feedback: str, prompt: str) -> Iterator[Path]:
    (folder := Path(path)).mkdir(mode=0o700)
    try:
        (folder / "brief").write_bytes(brief.encode())
        (folder / "feedback").write_bytes(feedback.encode())
        (folder / PROMPT).write_bytes(prompt.encode(errors="replace"))
        yield folder
    finally:
        remove_tree(folder)


def read_result(folder: Path) -> Result[JobResult, Refusal]:
    """A command in a container must not get a file of the host read through a link, nor block us with a pipe."""
    try:
        with open(folder / RESULT, "rb", opener=_open_itself) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise Malformed("is no regular file")
            if os.fstat(file.fileno()).st_size > RESULT_BYTES_MAX:
                raise Malformed(f"is larger than the limit of {RESULT_BYTES_MAX // MIB} MiB")
            return parse_result(parse_record(decode_text(file.read(RESULT_BYTES_MAX), Path(RESULT))))
    except FileNotFoundError:
        if any(os.path.lexists(folder / each) for each in ("brief", "feedback")):
            return Success(JobResult())
        return refuse("invalid_result", "The job's folder was removed or emptied, and with it any result.")
    except InputError as error:
        return refuse("invalid_result", str(error))
    except (OSError, Malformed) as error:
        return refuse("invalid_result", f"{RESULT}: {getattr(error, 'strerror', None) or error}.")


def _open_itself(name: str, flags: int) -> int:
    try:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise Malformed("is a link, and no regular file") from error
        raise
