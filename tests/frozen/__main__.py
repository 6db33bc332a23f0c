"""`record` writes the schemas and adds to the pins. `keep` writes the files of a new format."""

import argparse
import sys

from . import pins, schemas
from support import ROOT


def record():
    found = {subject: pins.facts(subject) for subject in pins.SUBJECTS}
    if broken := [line for subject, now in found.items() for line in pins.breaks(pins.recorded(subject), now)]:
        sys.exit("\n".join(["Nothing was recorded, because this would break a program that works today:", *broken]))
    for subject, now in found.items():
        print(f"{subject}: {len(now - pins.recorded(subject))} added")
        pins.file_of(subject).write_text("".join(f"{line}\n" for line in sorted(now)))
    for name, schema in schemas.generate().items():
        (ROOT / "adapters" / "schemas" / f"{name}.json").write_text(schemas.text(schema) + "\n")


parser = argparse.ArgumentParser(prog="python -m frozen", description=__doc__)
parser.add_argument("action", choices=["record", "keep"])
if parser.parse_args().action == "record":
    record()
else:
    from .keep import keep

    keep()
