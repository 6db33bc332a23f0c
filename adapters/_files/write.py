"""Writing files so that a failure leaves nothing half written."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from .._errors import InputError, WipgateError
from .._system.flush import flush


def write_file(path: Path, text: str, *, overwrite: bool) -> None:
    """The whole file appears, or nothing does."""
    if not overwrite and os.path.lexists(path):
        raise InputError("file_exists", f"{path} exists already.")
    draft = path.parent / f".wipgate-{os.urandom(4).hex()}.draft"
    try:
        try:
            with open(draft, "x", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                flush(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WipgateError("file_unwritable", f"{path}: cannot be written: {error.strerror}.") from error


def write_files(folder: Path, texts: Mapping[str, str], *, overwrite: bool) -> None:
    """All the files appear, or the folder stays as it was. A symbolic link is replaced, never followed."""
    try:
        taken = [folder / name for name in texts if os.path.lexists(folder / name)]
        for path in taken:
            if path.is_dir() and not path.is_symlink():
                raise InputError("invalid_file", f"{path} is a folder. Move it away.")
        if taken and not overwrite:
            names = ", ".join(path.name for path in taken)
            raise InputError("file_exists", f"{folder} has {names} already.")
        _replace_together(folder, texts, taken)
    except OSError as error:
        raise WipgateError("file_unwritable", f"{folder}: cannot be written: {error.strerror}.") from error


def _replace_together(folder: Path, texts: Mapping[str, str], taken: list[Path]) -> None:
    with ExitStack() as undo:
        for path in reversed([folder, *folder.parents]):
            if not path.exists():
                path.mkdir()
                undo.callback(_remove_if_empty, path)
        drafts, kept = (Path(tempfile.mkdtemp(prefix=".wipgate-", dir=folder)) for _ in range(2))
        # An old file that cannot be put back stays in `kept`.
        undo.callback(_remove_if_empty, kept)
        undo.callback(shutil.rmtree, drafts)
        for name, text in texts.items():
            write_file(drafts / name, text, overwrite=False)
        for name in texts:
            path = folder / name
            if path in taken:
                path.replace(kept / name)
                undo.callback((kept / name).replace, path)
            else:
                # Fails if another process has made the file since we looked.
                path.touch(exist_ok=False)
                undo.callback(path.unlink)
            (drafts / name).replace(path)
        undo.pop_all()
    drafts.rmdir()
    shutil.rmtree(kept)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
