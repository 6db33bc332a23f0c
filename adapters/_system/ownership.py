"""What root makes in a user's folder belongs to that user, who could otherwise not go on."""

import os
from pathlib import Path


def hand_over(path: Path | str, descriptor: int | None = None) -> None:
    """Give what was just made to the owner of its folder."""
    if os.geteuid() != 0 or (folder := os.stat(os.path.dirname(path) or ".")).st_uid == 0:
        return
    try:
        if descriptor is None:
            os.lchown(path, folder.st_uid, folder.st_gid)
        else:
            os.fchown(descriptor, folder.st_uid, folder.st_gid)
    except OSError:
        # Some file systems have no owners, and in some containers root may not change them.
        return


def make_folder(path: Path, *, parents: bool = False) -> None:
    """A private one, unless it is there."""
    missing = [each for each in (path, *path.parents) if not each.exists()]
    path.mkdir(mode=0o700, parents=parents, exist_ok=True)
    for each in reversed(missing):
        hand_over(each)


def open_or_make(path: Path | str, flags: int, mode: int = 0o600) -> int:
    """A file that was there before keeps its owner."""
    try:
        return os.open(path, flags)
    except FileNotFoundError:
        pass
    try:
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError:
        # Another process was quicker, or it is a link to a file that is still to be made.
        return os.open(path, flags | os.O_CREAT, mode)
    hand_over(path, descriptor)
    return descriptor


def make_file(path: Path | str, mode: int = 0o600) -> None:
    os.close(open_or_make(path, os.O_RDONLY | os.O_NONBLOCK, mode))
