"""What is over a limit is refused by a real process that has little memory and processor time."""

import json
import os
import sys

import pytest

from wipgate.adapters import Gate

from support import WIPGATE, limits, run
from support.receipts import write_fire
from support.servers import answer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_AS.")

MIB = 2**20
EXCEPTION = {"until": "2027-01-05T18:00:00Z", "reason": "Outage."}
CONFIGS = {
    "deep.json": (lambda: "[" * MIB, "32 levels"),
    "deep.yaml": (lambda: "[" * MIB, "32 levels"),
    "deep.toml": (lambda: "a" + ".a" * (MIB // 2) + " = 1", "32 levels"),
    "merges.yaml": (
        lambda: "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
        "aliases",
    ),
    "repositories.json": (lambda: json.dumps(limits(repositories={f"a/{n}": (1, 1) for n in range(10_001)})), "10,000"),
    "exceptions.json": (
        lambda: json.dumps(limits(exceptions=[{"task": f"t{n}", **EXCEPTION} for n in range(10_001)])),
        "10,000",
    ),
    "name.json": (lambda: json.dumps(limits(exceptions=[{"task": "t" * MIB, **EXCEPTION}])), "1,024"),
}


def capped(*arguments):
    return run("sh", "-c", 'ulimit -v 300000 && ulimit -t 10 && exec "$@"', "sh", WIPGATE, *arguments)


def huge(file, size):
    file.touch()
    os.truncate(file, size)
    return file


@pytest.mark.parametrize("name", CONFIGS)
def test_a_configuration(tmp_path, name):
    text, limit = CONFIGS[name]
    (tmp_path / name).write_text(text())
    ran = capped("configure", tmp_path / name)
    assert ran.status == 2
    assert limit in ran.err


def test_a_file_without_end():
    assert "2 MiB" in capped("configure", "/dev/zero").err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("extra", [0, 1, MIB])
def test_a_briefs_limit_is_the_same_in_any_encoding(folder, cli, tmp_path, encoding, extra):
    (file := tmp_path / "brief").write_text("x" * (65_536 + extra), encoding)
    with Gate.open(folder) as gate:
        gate.configure(limits())
    ran = cli("admit", "t", "--repo", "acme/api", "--brief", f"@{file}")
    refusal = f"wipgate: {file}: is larger than the limit of 65,536 bytes.\n"
    assert (ran.status, ran.err) == ((2, refusal) if extra else (0, ""))


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [("mcp", "8 MiB"), ("report d-1 - --verdict pass", "the limit of 1,048,576 bytes.")],
    ids=["mcp", "report"],
)
def test_standard_input_without_end(folder, arguments, limit):
    with Gate.open(folder) as gate:
        gate.configure(limits())
        dispatch = gate.start("t", repository="acme/api").dispatch
    script = 'ulimit -v 1000000 && ulimit -t 20 && yes | tr -d "\\n" | "$@"'
    ran = run("sh", "-c", script, "sh", WIPGATE, *arguments.replace("d-1", dispatch).split())
    assert (ran.status, limit in ran.err) == (2, True), ran.err


def test_the_foremans_files_cost_their_size_and_not_their_limit(tmp_path):
    config, state = tmp_path / "config.json", tmp_path / "state.json"
    config.write_text(json.dumps(limits(repositories={"*": (1, 1)})))
    work = {"task": "t", "role": "developer", "status": "applied"}
    tasks = {"t": {"authority": {"contract": {"path": str(huge(tmp_path / "contract", 1024 * MIB)), "sha256": "0"}}}}
    state.write_text(json.dumps({"assignments": [work], "recovery": {"tasks": tasks, "dispatches": [], "events": []}}))
    ask = ("capacity", "new", "--repo", "a/b", "--config", config, "--foreman-state", state, "--json")
    assert capped(*ask).json["reason"] == "repository_scope_unverified"
    huge(state, 512 * MIB + 1)
    assert capped(*ask).json["error"]["code"] == "file_too_large"


@pytest.mark.long
def test_a_line_among_the_receipts(tmp_path):
    file = huge(tmp_path / "receipts", 400 * MIB)
    with file.open("a") as end:
        end.write("\n")
    write_fire(file, [("a/b", 1)])
    ran = capped("freshness", "receipts", "--receipts-path", file, "--json")
    assert ran.json["total"] == 1
    assert "at line 1." in ran.err


@pytest.mark.parametrize(
    ("token_size", "body", "limit"),
    [(1024 * MIB, b"", "1 MiB"), (0, b" ", "16 MiB"), (0, b"[", "64 deep")],
    ids=["token", "reply", "nesting"],
)
def test_a_token_and_a_forges_reply(tmp_path, serve, token_size, body, limit):
    server = serve(answer(body * (17 * MIB if body == b" " else MIB)))
    token = ["--token-file", huge(tmp_path / "token", token_size)] if token_size else []
    assert limit in capped("advise", "--forge-base", server.url, "--repo", "a/b", *token).err


def test_a_history_that_a_graft_has_tied_into_a_loop(tmp_path):
    git = ("git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com")
    commit = ("commit", "--allow-empty", "--no-gpg-sign", "-m", "Work")
    for step in (("init", "-b", "main"), commit, commit, ("replace", "--graft", "HEAD~", "HEAD")):
        assert run(*git, *step).status == 0
    assert "its own ancestor" in capped("advise", "--git", tmp_path).err
