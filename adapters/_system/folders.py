"""Removing a folder in which a command has left whatever it liked."""

import os
import stat
from contextlib import suppress

_ITSELF = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def remove_tree(path: str | os.PathLike[str]) -> None:
    """Of any depth, with read-only contents too. It follows no link, leaves what it cannot remove, and never fails."""
    with suppress(OSError):
        if not _unlock_or_unlink(os.fspath(path), None):
            return
        root = os.open(path, _ITSELF)
        try:
            # Each folder is moved up to the root before it is emptied, so no path and no stack grows with the depth.
            pending = os.listdir(root)
            while pending:
                with suppress(OSError):
                    _remove(pending.pop(), root, pending)
        finally:
            os.close(root)
        os.rmdir(path)


def _remove(name: str, root: int, pending: list[str]) -> None:
    if not _unlock_or_unlink(name, root):
        return
    folder = os.open(name, _ITSELF, dir_fd=root)
    try:
        for each in os.listdir(folder):
            with suppress(OSError):
                if _unlock_or_unlink(each, folder):
                    os.rename(each, moved := os.urandom(12).hex(), src_dir_fd=folder, dst_dir_fd=root)
                    pending.append(moved)
    finally:
        os.close(folder)
    os.rmdir(name, dir_fd=root)


def _unlock_or_unlink(name: str, parent: int | None) -> bool:
    """Whether it is a folder, and so is still there."""
    if not stat.S_ISDIR(mode := os.lstat(name, dir_fd=parent).st_mode):
        os.unlink(name, dir_fd=parent)
        return False
    if mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(name, stat.S_IRWXU, dir_fd=parent)
    return True
