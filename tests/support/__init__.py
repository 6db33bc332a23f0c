"""What the tests share."""

import json
import os
import subprocess
import sys
import sysconfig
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
WIPGATE = str(Path(sysconfig.get_path("scripts"), "wipgate"))
PYTHON = sys.executable
NOW = datetime(2027, 1, 5, 12, tzinfo=UTC)


def limits(in_flight=3, integration=2, *, repositories=None, exceptions=(), **sections):
    """A configuration. `repositories` maps names to (in flight, integration)."""
    by_name = {name: {"in_flight": a, "integration": b} for name, (a, b) in (repositories or {}).items()}
    backpressure = {
        "schema_version": 1,
        "global": {"in_flight": in_flight, "integration": integration},
        "repositories": by_name,
        "exceptions": list(exceptions),
        "rationale": "For a test.",
    }
    return {"schema_version": 9, "backpressure": backpressure, **sections}


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*command, env=None, **settings):
    """Run a real process to its end. `env` adds to the environment."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | (env or {}), check=False, **settings
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)
