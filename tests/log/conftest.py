import os
import subprocess

import pytest

from support import PYTHON, ROOT, run

RELEASE = "b1c2cf4"


class Release:
    """Version 1.0.0 itself, which wrote format 1. `before` makes a command use it."""

    def __init__(self, folder):
        paths = os.pathsep.join([str(folder), str(folder / "tests")])
        self.before = ("env", f"PYTHONPATH={paths}", "PYTHONDONTWRITEBYTECODE=")
        assert self.python("import wipgate.adapters as it; print(it.__file__)").startswith(str(folder))

    def python(self, script, *arguments, **settings):
        ran = run(*self.before, PYTHON, "-c", script, *arguments, **settings)
        assert ran.status == 0, ran.err
        return ran.out


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    for prefix, paths in (("wipgate/", ["policy", "adapters"]), ("", ["tests/support", "tests/frozen/*.py"])):
        command = ["git", "-C", ROOT, "archive", f"--prefix={prefix}", RELEASE, *paths]
        if (done := subprocess.run(command, capture_output=True)).returncode:
            pytest.skip(f"git's history lacks {RELEASE}, release 1.0.0: {done.stderr.decode().strip()}")
        subprocess.run(["tar", "-x", "-C", folder], input=done.stdout, check=True)
    return Release(folder)
