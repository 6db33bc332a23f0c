"""A repository on a forge that is only a folder, a person's clone of it, and a task's workspace."""

import shlex
from pathlib import Path
from unittest.mock import patch

import pytest

from wipgate.adapters._workspace import BareCopy, Remote, Workspace
from wipgate.policy._workspace import Accepted, Pushed

from .commits import git as plain_git

BRANCH = "wipgate/t"


def git(folder, *arguments):
    return plain_git(folder, "-c", "user.name=Someone", "-c", "user.email=someone@example.invalid", *arguments)


def write(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)


def commit(folder, files, *options):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "-m", "Work", *options)
    return git(folder, "rev-parse", "HEAD")


class Origin:
    def __init__(self, folder, *options, empty=False):
        self.path, self.clone, self.root = folder / "api.git", folder / "person", folder / "root"
        git(folder, "init", "--bare", "--initial-branch=main", *options, self.path)
        git(folder, "init", "--initial-branch=main", *options, self.clone)
        git(self.clone, "remote", "add", "origin", self.path)
        if not empty:
            commit(self.clone, {"readme": "hello\n", ".gitignore": "*.cache\n"})
            git(self.clone, "push", "origin", "main")
        self.bare = BareCopy(self.root, Remote(str(self.path)))
        self.workspace = Workspace(self.bare, "t")
        self.work = self.workspace.path

    def prepare(self, **options):
        return self.workspace.prepare(BRANCH, None, **options)

    def accept(self):
        return self.workspace.accept("Do the task")

    def publish(self, files=None):
        write(self.work, files or {})
        accepted = self.accept()
        assert isinstance(accepted, Accepted), accepted
        pushed = self.workspace.push(accepted.head)
        assert pushed == Pushed(self.head()), pushed
        return pushed.head

    def person_pushes(self, files, branch=BRANCH, *, onto=None):
        """With `onto`, by force. With no files, it is only moved there."""
        git(self.clone, "checkout", "--quiet", "--detach", self.fetch(onto or branch))
        head = commit(self.clone, files) if files else git(self.clone, "rev-parse", "HEAD")
        git(self.clone, "push", "origin", f"{'+' if onto else ''}HEAD:refs/heads/{branch}")
        return head

    def before_push(self, deed):
        """In this block, the deed falls between wipgate's look at the branch and its first push."""
        push, deeds = self.bare.push, [deed]

        def late(*arguments, **options):
            while deeds:
                deeds.pop()()
            return push(*arguments, **options)

        return patch.object(self.bare, "push", late)

    def fetch(self, revision):
        git(self.clone, "fetch", "--quiet", "origin")
        return self.head(revision)

    def head(self, revision=BRANCH):
        return git(self.path, "rev-parse", revision)

    def files(self, revision=BRANCH):
        return set(git(self.path, "ls-tree", "-r", "--name-only", revision).split()) - {"readme", ".gitignore"}

    def recovered(self, kept):
        """The names of the files that a person gets back by the commands, and in the folders that were set aside."""
        for command in kept.commands:
            git(self.clone, *shlex.split(command)[1:])
        names = git(self.clone, "log", "-m", "--format=", "--name-only", "--branches=kept-*").split() if kept else []
        return {*names, *(path.name for folder in kept.set_aside for path in Path(folder).rglob("*"))}

    def hook(self, name, script):
        (self.path / "hooks").mkdir(exist_ok=True)
        (self.path / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.path / "hooks" / name).chmod(0o755)


@pytest.fixture
def origin(tmp_path):
    """With a workspace that is ready for its first developer."""
    made = Origin(tmp_path)
    made.prepare()
    return made
