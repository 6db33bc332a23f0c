"""The freshness runner: what an unchanged repository costs, and ranking from a long history."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from harness import PRINT_PEAK_BYTES, absolute, interleaved, relative, with_bytecode

from wipgate.adapters.freshness import freshness_run
from wipgate.adapters.freshness._target import read_marker, write_marker
from wipgate.policy import to_wire
from wipgate.policy._freshness.attempt import Finding, receipt_of
from wipgate.policy._freshness.options import DEFINITION_ID, DEFINITION_VERSION
from wipgate.policy._freshness.receipt import Identity, Primary, Stamp

from support import NOW, PYTHON
from support.servers import Server, answer

FLEET = [f"acme/repo-{number}" for number in range(141)]
COMMIT = "c" * 40
RECEIPTS = 1_000_000


def forge_and_hub(handler):
    """A stand-in for both, because it counts what it is asked. It lists the fleet on one page."""
    rows = [
        {"slug": name, "full_name": name, "default_branch": "main", "empty": False, "archived": False} for name in FLEET
    ]
    path = handler.path.partition("?")[0]
    replies = {"/state/health": {"primary": True, "instance_label": "main"}, "/repos/": rows}
    replies |= {"/api/v1/users/acme/repos": rows} | {f"/api/v1/repos/{row['slug']}": row for row in rows}
    answer(replies.get(path, {"commit": {"id": COMMIT}}))(handler)


def job(folder, server, receipts, *, hub=False):
    """The parameters of a fire whose file holds so many successes, the fleet's in turn."""
    if hub:
        target, params = f"hub:{server.url}", {"api_base": server.url}
    else:
        write_marker(folder / "mirror", "main", 1)
        target, params = read_marker(folder / "mirror")[0], {"mirror": str(folder / "mirror")}
    stamp = Stamp(
        primary=Primary(target, Identity(True, "main")),
        runner_revision="wipgate 1.0",
        definition_id=DEFINITION_ID,
        definition_version=DEFINITION_VERSION,
        fire_id="20270105T120000Z-0badcafe",
    )
    commits = dict.fromkeys(["forge_commit", "expected_commit", "derived_commit"], COMMIT)
    at = NOW - timedelta(days=3650)
    rows = [receipt_of(Finding(repository=name, outcome="applied", **commits), stamp, at, at) for name in FLEET]
    lines = [json.dumps(to_wire(row), separators=(",", ":")) + "\n" for row in rows]
    with open(folder / "receipts", "w") as file:
        file.writelines(lines[number % len(lines)] for number in range(receipts))
    forge = {"forge_base": server.url, "forge_owner": "acme"}
    return params | forge | {"receipts_path": str(folder / "receipts"), "max_seconds": 600}


def bench_noop(folder):
    """Requests that name a repository, counted by a stand-in forge and hub, and processes, counted by an audit hook.

    Samples: 1 fire of 141.
    """
    spawned = []
    sys.addaudithook(lambda event, _: event in ("subprocess.Popen", "os.fork") and spawned.append(event))
    for target in ("hub", "mirror"):
        with Server([forge_and_hub]) as server:
            params = job(folder, server, len(FLEET), hub=target == "hub") | {"apply": True}
            spawned.clear()
            fire = freshness_run(params | {"limit": len(FLEET)}, config={}, confirm=True)
            assert [each.outcome for each in fire.receipts] == ["noop"] * len(FLEET)
            requests = sum(any(f"/{name}/" in f"{each.path}/" for name in FLEET) for each in server.requests)
            yield absolute(f"Requests for a `noop`, with a {target}", [requests / len(FLEET)], at_most=2, show=_count)
            yield absolute(f"Processes for {len(FLEET)} of them", [len(spawned)], at_most=0, show=_count)
            if target == "mirror":
                freshness_run(params | {"limit": 1, "redo": FLEET[:1]}, config={}, confirm=True)
                assert spawned, "The count misses the git of a reconciliation."


def bench_ranking(folder):
    """A whole dry run with a limit of 6, over receipts for 141 repositories. The floor reads the same file and parses
    each line. Memory is the peak resident size of a new process that makes one.

    Samples: 3.
    """
    with Server([forge_and_hub]) as server:
        params = job(folder, server, RECEIPTS) | {"limit": 6}

        def plan():
            assert [each.outcome for each in freshness_run(params, config={}).plan] == ["noop"] * 6

        def floor():
            with Path(params["receipts_path"]).open() as file:
                for line in file:
                    json.loads(line)

        planned, loaded = interleaved(plan, floor, rounds=3)
        yield relative(f"A dry run that ranks from {RECEIPTS:,} receipts", planned, "`json.loads`", loaded, at_most=2)
        script = f"from wipgate.adapters.freshness import freshness_run\nassert freshness_run({params!r}, config={{}})"
        peak = int(subprocess.check_output([PYTHON, "-c", script + PRINT_PEAK_BYTES], env=with_bytecode(folder)))
        yield absolute("Peak memory of a process that does so", [peak], at_most=100e6, show=_megabytes)


def _count(number):
    return f"{number:g}"


def _megabytes(size):
    return f"{size / 1e6:.0f} MB"
