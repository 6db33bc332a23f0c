"""What the releases have promised. docs/contributing.md says how to pin a release or add a format."""

import tomllib
from pathlib import Path

HERE = Path(__file__).parent
RECORD = "cd tests && python -m frozen record"
PINNED_RELEASE = HERE / "pins" / "release.txt"
VERSION = tomllib.loads((HERE.parent.parent / "pyproject.toml").read_text())["project"]["version"]
