"""The programs that some tests need beside Python and git."""

import os
import shutil
from pathlib import Path

import pytest

from . import ROOT

_CONDA = "micromamba create -y -p .tools -c conda-forge gitea actionlint"
HOW_TO_GET = {
    "actionlint": _CONDA,
    "cc": "apt-get install gcc libc6-dev",
    "chromedriver": "apt-get install chromium-driver",
    "chromium": "apt-get install chromium",
    "gitea": _CONDA,
    "systemd-analyze": "apt-get install systemd",
    "npm": "apt-get install npm",
    "pgbouncer": "apt-get install pgbouncer",
    "pg_ctl": "apt-get install postgresql",
}


def find(program):
    # Debian keeps PgBouncer and PostgreSQL's server programs off a user's PATH.
    servers = ["/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]]
    places = [os.environ["PATH"], ROOT / ".tools" / "bin", *servers]
    return shutil.which(program, path=os.pathsep.join(map(str, places)))


def require(program):
    """Its path. Without it the test is skipped."""
    return find(program) or pytest.skip(f"{program} is missing; get it with: {HOW_TO_GET[program]}")
