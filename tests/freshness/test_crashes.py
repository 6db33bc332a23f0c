"""Fires that are killed, that overlap, and that share a file."""

import json
import signal
import subprocess
import threading

import pytest

from support import PYTHON, servers
from support.mirroring import files_under, outcomes
from support.pools import until


def stuck_on_b(tmp_path):
    return f'[ "$WIPGATE_REPOSITORY" != acme/b ] || {{ timeout 60 sh -c "touch {tmp_path}/stuck; sleep 60"; true; }}'


def test_a_fire_killed_in_a_refresh_blocks_nothing_and_the_repository_shows_as_not_fresh(job, forge, tmp_path):
    forge.push("a", "b")
    with job.start(hook=stuck_on_b(tmp_path)) as process:
        until((tmp_path / "stuck").exists)
        assert job.children()
        second = job.fire()
        process.kill()
    assert (second.status, second.json["overlap"], second.json["receipts"]) == (0, True, [])
    until(lambda: not job.children(), seconds=5)
    assert [each["state"] for each in job.coverage().json["repositories"]] == ["covered", "uncovered"]
    assert outcomes(job.fire(hook="true")) == [("a", "noop"), ("b", "applied")]
    assert job.coverage().status == 0
    assert not list(job.mirror.rglob("*.export"))


def test_a_fire_killed_in_a_fetch_leaves_no_git(job, forge):
    forge.push("a")
    forge.faults["fetch"] = servers.hang
    with job.start() as process:
        until(lambda: any(".git/" in each.path for each in forge.requests))
        assert job.children()
        process.kill()
    until(lambda: not job.children(), seconds=5)
    forge.faults.clear()
    names = ("HEAD.lock", "packed-refs.lock", "refs/heads/current.lock", "objects/pack/tmp_pack_1")
    litter = [job.mirror / "acme/a.git" / name for name in names]
    for path in litter:
        path.touch()
    assert outcomes(job.fire()) == [("a", "applied")]
    assert not any(path.exists() for path in litter)


@pytest.mark.long
def test_kills_at_many_points_lose_no_receipt_and_claim_no_more_than_was_done(job, forge, tmp_path):
    hook = f'echo "$WIPGATE_REPOSITORY@$WIPGATE_COMMIT" >> {tmp_path}/done'
    for point in range(8):
        forge.push("a", "b", f"new{point}")
        before, asked = job.receipts, len(forge.requests)
        with job.start(hook=hook) as process:
            until(lambda: len(forge.requests) > asked + point)  # noqa: B023
            threading.Event().wait(point % 4 * 0.012)
            process.kill()
        until(lambda: not job.children(), seconds=5)
        assert job.receipts[: len(before)] == before
        assert job.log[-1]["event"] != "end"
    assert job.fire(hook=hook).status == 0
    assert job.coverage().json["covered"] == 10
    claimed = {
        f"{each['repository']}@{each['derived_commit']}" for each in job.receipts if each["reason"] != "interrupted"
    }
    assert claimed <= set((tmp_path / "done").read_text().split())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_an_aborted_receipt_and_a_summary(job, forge, tmp_path, number):
    forge.push("a", "b", "c")
    with job.start(hook=stuck_on_b(tmp_path)) as process:
        until((tmp_path / "stuck").exists)
        process.send_signal(number)
        summary = json.loads(process.communicate()[0])
    assert (process.returncode, summary["stopped_by"], summary["not_reached"]) == (1, "aborted", ["acme/c"])
    assert [(each["outcome"], each["reason"]) for each in job.receipts] == [("applied", None), ("failed", "aborted")]
    assert job.log[-1]["event"] == "end"
    until(lambda: not job.children(), seconds=2)


def test_a_torn_line_is_reported_and_does_not_damage_the_next(job, forge):
    forge.push("a", "b")
    job.fire()
    job.path.write_bytes(job.path.read_bytes()[:-40])
    ran = job.fire()
    assert outcomes(ran) == [("b", "applied"), ("a", "noop")]
    assert "at line 2" in ran.err
    assert list(map(json.loads, job.path.read_text().splitlines()[2:])) == ran.json["receipts"]


def test_jobs_that_share_a_file_and_a_mirror_run_at_once_and_keep_apart(job, forge):
    forge.push("a", "b", "c")
    for process in [job.start("--definition-id", name, hook="test -f file") for name in ("index", "sbom")]:
        assert json.loads(process.communicate()[0])["counts"]["applied"] == 3
    assert len(job.receipts) == 6
    assert [job.coverage("--definition-id", name).status for name in ("index", "sbom", "third")] == [0, 0, 1]
    assert outcomes(job.fire("--definition-id", "index", "--limit", 1)) == [("a", "noop")]
    other = job.fire("--definition-id", "index", "--limit", 1, "--mirror", job.home / "other")
    assert outcomes(other) == [("a", "applied")]


def test_concurrent_appends_never_interleave(tmp_path):
    script = """
import pathlib, sys
from wipgate.adapters.freshness._journal import Lines
lines = Lines(pathlib.Path(sys.argv[1]), bool)
print(flush=True)
sys.stdin.read()
for number in range(30):
    lines.append([sys.argv[2] * 100_000, number])
"""
    path, pipe = tmp_path / "lines", subprocess.PIPE
    writers = [subprocess.Popen([PYTHON, "-c", script, path, name], stdin=pipe, stdout=pipe) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert writer.wait() == 0
    rows = sorted(map(json.loads, path.read_text().splitlines()))
    assert rows == [[name * 100_000, number] for name in "abc" for number in range(30)]


def killed_in_b(job, tmp_path):
    with job.start(hook=stuck_on_b(tmp_path)) as process:
        until((tmp_path / "stuck").exists)
        process.kill()
    until(lambda: not job.children(), seconds=5)


def test_the_attempt_that_a_fire_was_killed_in_is_recorded_once_and_goes_to_the_back(job, forge, tmp_path):
    forge.push("a", "b", "c")
    killed_in_b(job, tmp_path)
    before = files_under(job.home)
    assert [each["repository"] for each in job.fire("--dry-run").json["plan"]] == ["acme/c", "acme/a", "acme/b"]
    assert files_under(job.home) == before
    assert outcomes(job.fire("--limit", 1)) == [("c", "applied")]
    first, killed, _ = job.receipts
    assert (killed["repository"], killed["outcome"], killed["reason"]) == ("acme/b", "failed", "interrupted")
    assert (killed["fire_id"], killed.keys()) == (first["fire_id"], first.keys())
    assert outcomes(job.fire()) == [("a", "noop"), ("b", "applied"), ("c", "noop")]
    assert (len(job.receipts), list(job.home.glob("*.attempt"))) == (6, [])


def test_a_kill_just_after_the_receipt_adds_no_second(job, forge, tmp_path):
    forge.push("a", "b")
    killed_in_b(job, tmp_path)
    with job.path.open("a") as file:
        print(json.dumps(job.receipts[0] | {"repository": "acme/b"}), file=file)
    assert outcomes(job.fire()) == [("a", "noop"), ("b", "noop")]
    assert "interrupted" not in job.path.read_text()


def test_a_link_to_the_receipts_leads_to_their_log_too(job, forge, tmp_path):
    forge.push("a")
    job.fire()
    (link := tmp_path / "link").symlink_to(job.path)
    assert outcomes(job.fire("--receipts-path", link)) == [("a", "noop")]
    assert [each["event"] for each in job.log].count("start") == 2
    assert list(tmp_path.glob("link.*")) == []
