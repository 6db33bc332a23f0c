"""`record` writes the schemas, `release` the pins of a release, and `keep` the files of a new format."""

import argparse
import sys

from . import PINNED_RELEASE, VERSION, pins, schemas
from support import ROOT


def record():
    for name, schema in schemas.generate().items():
        (ROOT / "adapters" / "schemas" / f"{name}.json").write_text(schemas.text(schema) + "\n")


def release():
    if broken := [line for subject in pins.SUBJECTS for line in pins.broken(subject)]:
        sys.exit("\n".join(["Nothing was pinned, because this would break a program that works today:", *broken]))
    for subject in pins.SUBJECTS:
        pins.file_of(subject).write_text("".join(f"{line}\n" for line in sorted(pins.promised(subject))))
    PINNED_RELEASE.write_text(f"{VERSION}\n")


def keep():
    from .keep import keep

    keep()


ACTIONS = {"record": record, "release": release, "keep": keep}
parser = argparse.ArgumentParser(prog="python -m frozen", description=__doc__)
parser.add_argument("action", choices=ACTIONS)
ACTIONS[parser.parse_args().action]()
