import os
import subprocess
import sys

import pytest

from support import PYTHON, ROOT, run

# By the format that each wrote: 1.0.0 and 1.1.0.
RELEASES = {1: "b1c2cf4", 2: "e2dc946"}


class Release:
    """An older version itself. `before` makes a command use it."""

    def __init__(self, folder, format):
        self.format = format
        paths = os.pathsep.join([str(folder), str(folder / "tests")])
        self.before = ("env", f"PYTHONPATH={paths}", "PYTHONDONTWRITEBYTECODE=")
        assert self.python("import wipgate.adapters as it; print(it.__file__)").startswith(str(folder))

    def python(self, script, *arguments, **settings):
        ran = run(*self.before, PYTHON, "-c", script, *arguments, **settings)
        assert ran.status == 0, ran.err
        return ran.out


@pytest.fixture(scope="session", params=RELEASES, ids="format-{}".format)
def release(request, tmp_path_factory):
    if sys.platform == "linux" and not hasattr(os, "memfd_create"):
        pytest.skip("the older releases run no command under this build of Python; use one that is not conda's")
    folder, commit = tmp_path_factory.mktemp("release"), RELEASES[request.param]
    for prefix, paths in (("wipgate/", ["policy", "adapters"]), ("", ["tests/support", "tests/frozen/*.py"])):
        command = ["git", "-C", ROOT, "archive", f"--prefix={prefix}", commit, *paths]
        if (done := subprocess.run(command, capture_output=True)).returncode:
            pytest.skip(f"git's history lacks the release {commit}: {done.stderr.decode().strip()}")
        subprocess.run(["tar", "-x", "-C", folder], input=done.stdout, check=True)
    return Release(folder, request.param)
