"""Time other tools beside wipgate, at the same work. Prints a Markdown table for each sort of work.

Each sort has a module, with its `PEERS`, its `COLUMNS`, and `rows` for some of those peers in an empty folder.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # For the tests' `support`.

import peers_commands
import peers_queues
import peers_slots
from run import print_line

SORTS = (peers_commands, peers_queues, peers_slots)


def main():
    known = [name.lower() for sort in SORTS for name in sort.PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", type=str.lower, help=f"by default all of {', '.join(known)}")
    parser.add_argument("--folder", default="/var/tmp", help="where stores go; it must be on a real disk")
    arguments = parser.parse_args()
    if unknown := set(arguments.names).difference(known):
        parser.error(f"no peer is called {', '.join(sorted(unknown))}. Choose from {', '.join(known)}")

    for sort in SORTS:
        if names := [name for name in sort.PEERS if name.lower() in (arguments.names or known)]:
            print_line(sort.COLUMNS)
            print_line("---" for _ in sort.COLUMNS)
            with tempfile.TemporaryDirectory(prefix="wipgate-", dir=arguments.folder) as folder:
                for cells in sort.rows(names, Path(folder).absolute()):
                    print_line(cells)
            print()


if __name__ == "__main__":
    main()
