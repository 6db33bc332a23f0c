"""Finding the values of secrets in what a push would send."""

import os
import tempfile
from collections.abc import Collection, Sequence

from .git import Git

_OBJECTS_AT_ONCE = 1000


def leaks(git: Git, heads: Sequence[str], known: Sequence[str], secrets: Collection[str]) -> list[str]:
    """The files and commits beyond `known` that have a secret, unless the files of a known commit have it too."""
    if not secrets:
        return []
    new = (*heads, "--not", *known, "--")
    listed = (
        line.partition(" ") for line in git("rev-list", "--objects", "--filter=object:type=blob", *new).split("\n")
    )
    blobs = {blob: name for blob, is_file, name in listed if is_file}
    blobs = {blob: blobs[blob] for blob in _holding(git, list(blobs), secrets)}
    log = ("log", "-z", "--no-show-signature")
    messages = (each.partition(" ") for each in git.names(*log, "--format=%h %B", *new))
    texts = {f"the message of commit {commit}": message for commit, _, message in messages}
    names = git.names(*log, "--format=", "--name-only", "--no-renames", "--diff-filter=A", "-c", "--root", *new)
    texts |= {name: name for name in names}
    places = set[str]()
    for secret in secrets:
        found = [blobs[blob] for blob in _holding(git, list(blobs), [secret])]
        found += [place for place, text in texts.items() if secret in text]
        if found and not _is_known(git, known, secret):
            places.update(found)
    return sorted(places)


def _is_known(git: Git, known: Sequence[str], secret: str) -> bool:
    is_name = any(secret in git("ls-tree", "-r", "-z", "--name-only", each) for each in known)
    return is_name or bool(_holding(git, known, [secret]))


def _holding(git: Git, objects: Sequence[str], secrets: Collection[str]) -> list[str]:
    """The secrets go through a file with no name, since other users can read a command's arguments."""
    found: list[str] = []
    for start in range(0, len(objects), _OBJECTS_AT_ONCE):
        with tempfile.TemporaryFile() as patterns:
            patterns.write(os.fsencode("\n".join(secrets)))
            patterns.seek(0)
            some = objects[start : start + _OBJECTS_AT_ONCE]
            done = git.run("grep", "--no-color", "-alzF", "-f", "-", *some, "--", ok=(0, 1), stdin=patterns.fileno())
        found += filter(None, os.fsdecode(done.out).split("\0"))
    return found
