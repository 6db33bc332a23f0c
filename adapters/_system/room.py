"""Whether the folders that a job writes to can take anything."""

import errno
import os
import shutil
import tempfile

from .._errors import WipgateError

# Less is no room for a job. On a small disk, it is this share of the whole.
FREE_BYTES_MIN, FREE_SHARE_MIN = 16 * 2**20, 0.05


def job_folders() -> str:
    """Python alone would silently pass over a TMPDIR that is full, as far as the current folder."""
    named = tempfile.tempdir or os.environ.get("TMPDIR", "")
    return os.path.abspath(named) if os.path.isdir(named) else "/tmp"


def without_room(logs: str | None) -> dict[str, str]:
    """Each such folder, with the cause as a sentence."""
    folders = {job_folders(): "the jobs' folders"} | ({logs: "the logs"} if logs else {})
    return {
        path: f"Nothing can be written to {path}, which holds {what}: {cause}."
        for path, what in folders.items()
        if (cause := _refusal(path))
    }


def require_room() -> None:
    """For one who takes a single job, and so has someone to tell."""
    if full := without_room(None):
        raise WipgateError("system_error", " ".join(full.values()))


def _refusal(folder: str) -> str | None:
    """Only a write shows a quota, or a lack of rights."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(b"\0")
        disk = shutil.disk_usage(folder)
    except OSError as error:
        return error.strerror or str(error)
    return os.strerror(errno.ENOSPC) if disk.free < min(FREE_BYTES_MIN, FREE_SHARE_MIN * disk.total) else None
