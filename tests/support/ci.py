"""A CI that really runs a small project's tests, at the head of each branch, and tells the forge as the check `ci`."""

import subprocess
import tempfile
import threading
from contextlib import contextmanager

from . import PYTHON
from .repositories import Bare


def a_test(name, module, claim):
    """The file of a test of the project."""
    lines = ["import unittest", f"import {module}", "class Test(unittest.TestCase):", f"    def test_{name}(self):"]
    return {f"test_{name}.py": "\n".join([*lines, f"        assert {claim}, '{name} is wrong'\n"])}


PROJECT = {
    "words.py": "def greet():\n    return 'hello'\n",
    "colours.py": "ALL = []\n",
    **a_test("words", "words", "words.greet() == 'hello'"),
    **a_test("colours", "colours", "len(set(colours.ALL)) == len(colours.ALL)"),
}
# Each is green alone, and together they are red.
RENAME = {"words.py": "def hail():\n    return 'hello'\n", **a_test("words", "words", "words.hail() == 'hello'")}
CALLER = a_test("caller", "words", "words.greet()")
MEND_CALLER = {"has no attribute 'greet'": a_test("caller", "words", "words.hail()")}


def colour(name):
    """Any two conflict."""
    return {"colours.py": f"ALL = []\nALL.append('{name}')\n"}


class Mirror(Bare):
    """Of a repository that anyone may read."""

    def __init__(self, folder, url):
        super().__init__(folder)
        self._url = url

    def fetch(self):
        """Gives the head of each branch."""
        self.git("fetch", "--quiet", "--prune", self._url, "+refs/heads/*:refs/heads/*")
        listed = self.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
        return dict(map(str.split, listed.splitlines()))


class CI:
    """`verdicts` says of each commit that it has tested whether that passed."""

    def __init__(self, server, repository, folder):
        self._server, self._repository, self.verdicts = server, repository, {}
        self.mirror = Mirror(folder, f"{server.url}/{repository}.git")

    def catch_up(self):
        new = [head for head in dict.fromkeys(self.mirror.fetch().values()) if head not in self.verdicts]
        for head in new:
            self._server.check(self._repository, head, "ci", "pending")
        for head in new:
            self.verdicts[head], log = self.test(head)
            self._server.check(self._repository, head, "ci", "success" if self.verdicts[head] else "failure", log)

    def test(self, commit):
        """Whether it passes, and the lines that name errors, since Gitea has room for no more."""
        with tempfile.TemporaryDirectory() as folder:
            self.mirror.git(f"--work-tree={folder}", "checkout", commit, "--", ".", GIT_INDEX_FILE=f"{folder}/.index")
            command = [PYTHON, "-E", "-S", "-m", "unittest"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        return done.returncode == 0, "\n".join(line for line in done.stderr.splitlines() if "Error: " in line)

    @contextmanager
    def running(self):
        stop = threading.Event()

        def watch():
            while not stop.wait(0.5):
                self.catch_up()

        (thread := threading.Thread(target=watch)).start()
        try:
            yield thread
        finally:
            stop.set()
            thread.join()
