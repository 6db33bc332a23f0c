"""Runs each release's examples and snippets against today's code, by that release's own tests.

Usage: python -m frozen.released [pytest's arguments]
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from support import ROOT

RELEASES = {"1.0.0": "b1c2cf46cc07764de1847d3887bb4c234191b683", "1.1.0": "e2dc946f1d5066254c1c05f73914e3b94eb321ed"}

# By release, the tests that fail on purpose, each with the words by which the changelog names that change.
CHANGED: dict[str, dict[str, str]] = {}

# The rest of test_docs.py compares the pages with private tables, which a release does not promise.
TESTS = [
    "tests/test_docs.py::test_a_python_snippet_runs",
    "tests/test_docs.py::test_each_command_of_a_console_block_exits_as_its_comment_says",
    "tests/test_docs.py::test_a_yaml_snippet_is_a_valid_configuration",
    "tests/test_examples.py",
]
PRIVATE_IMPORT = r"(?m)^from wipgate\S*\._.*\n"


def lay_out(commit, folder):
    """The release's manual, examples and tests, beside today's fixtures, since those reach into the package."""
    taken = ["README.md", "docs", "examples", "tests/test_docs.py", "tests/test_examples.py"]
    archive = subprocess.run(["git", "archive", commit, *taken], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    test_docs = folder / "tests" / "test_docs.py"
    test_docs.write_text(re.sub(PRIVATE_IMPORT, "", test_docs.read_text()))
    shutil.copytree(ROOT / "tests" / "support", folder / "tests" / "support")
    for name in ("pyproject.toml", "tests/conftest.py"):
        shutil.copy(ROOT / name, folder / name)


def still_works(version, arguments):
    changed, changelog = CHANGED.get(version, {}), " ".join((ROOT / "docs" / "changelog.md").read_text().split())
    if unnamed := [words for words in changed.values() if words not in changelog]:
        sys.exit(f"The changelog does not say: {unnamed}")
    print(f"The manual and examples of {version}", flush=True)
    with TemporaryDirectory() as folder:
        lay_out(RELEASES[version], Path(folder))
        pytest = [sys.executable, "-m", "pytest", *TESTS, *(f"--deselect={test}" for test in changed), *arguments]
        return subprocess.run(pytest, cwd=folder, check=False).returncode == 0


if __name__ == "__main__":
    failed = [version for version in RELEASES if not still_works(version, sys.argv[1:])]
    sys.exit(f"A program that follows the manual of {' or '.join(failed)} no longer works." if failed else 0)
