"""`wipgate mcp`, driven by the SDK's own client. The SDK is imported inside the tests, to keep collection quick."""

import asyncio
import json
import os
import subprocess
import sys
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator

from wipgate.adapters import Gate, Pools
from wipgate.adapters._cli.main import main
from wipgate.adapters._mcp.server import server_of
from wipgate.adapters._mcp.tools import Tool, job_tools, reading_tools

from frozen.schemas import PRINTED_BY, strict
from support import NOW, PYTHON, WIPGATE, limits, run

READING = ["status", "ready", "explain", "show", "log"]
SCHEMA_OF = {words: name for name, each in PRINTED_BY.items() for words in each}
MIB = 1024 * 1024


def checked(tool, result):
    """Every answer fits, says the same twice, and has its command's shape."""
    wire, (content,) = result.structured_content, result.content
    assert json.loads(content.text) == wire
    assert len(content.text.encode()) <= len(json.dumps(wire)) <= 16_384
    assert result.is_error == ("error" in wire)
    if "part" not in wire:
        name = "error" if result.is_error else SCHEMA_OF[tool]
        schema = json.loads((files("wipgate.adapters") / "schemas" / f"{name}.json").read_text())
        Draft202012Validator(schema).validate(wire)
        Draft202012Validator(strict(schema)).validate({key: wire[key] for key in wire.keys() - {"left_out"}})
    return wire


def talk(server, conversation):
    from mcp import Client

    async def connected():
        async with Client(server) as client:
            return await conversation(client)

    return asyncio.run(connected())


def asker(tools):
    server = server_of(tools)
    return lambda tool, **arguments: checked(tool, talk(server, lambda client: client.call_tool(tool, arguments)))


@pytest.fixture
def gate(store, clock):
    with Gate.open(store, clock=clock) as gate:
        gate.configure(limits(1, 1))
        yield gate


@pytest.fixture
def pools(store, clock):
    with Pools.open(store, clock=clock) as pools:
        yield pools


@pytest.fixture
def job(gate):
    dispatch = gate.start("t-1", repository="acme/api").dispatch
    gate.launch(dispatch)
    gate.settle(dispatch, "applied")
    gate.admit("t-2", repository="acme/api")
    return dispatch


@pytest.fixture
def tools(gate, pools, job):
    return reading_tools(gate, pools, gate._store.location) | job_tools(gate, job)


@pytest.fixture
def ask(tools):
    return asker(tools)


def whole_part(ask, tool, part, **arguments):
    pages = [ask(tool, part=part, **arguments)]
    while (offset := pages[-1]["next_offset"]) is not None:
        pages.append(ask(tool, part=part, offset=offset, **arguments))
    return [each for page in pages for each in page["value"]]


def test_each_reading_tool_answers_as_its_command_and_writes_nothing(ask, cli, gate, pools):
    now, before = ("--now", NOW.isoformat()), gate.events()
    assert ask("status") == cli("status", "--all", "--json", *now).json
    assert ask("status", since="12h") == cli("status", "--all", "--since", "12h", "--json", *now).json
    assert ask("ready", limit=1, offset=1) == cli("ready", "--limit", 1, "--offset", 1, "--json", *now).json
    assert ask("show", task="t-1") == cli("show", "t-1", "--json", *now).json
    assert ask("log", task="t-2", since="1h", after=None) == cli("log", "t-2", "--json").json
    assert ask("log", since="2999-01-01T00:00:00Z")["events"] == []
    waiting = ask("explain", task="new", repository="acme/web")
    assert waiting == cli("explain", "new", "--repo", "acme/web", "--json", *now).json
    assert waiting["answer"] == "must_wait"
    assert gate.events() == before
    with pools.slot("ci", repository="acme/api") as slot:
        assert ask("explain", run=slot.id) == cli("explain", "--run", slot.id, "--json", *now).json


@pytest.mark.sqlite_only
def test_only_report_and_spend_are_marked_as_writing(tools):
    listed = talk(server_of(tools), lambda client: client.list_tools()).tools
    reads = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True, "openWorldHint": False}
    writes = reads | {"readOnlyHint": False}
    marks = {tool.name: tool.annotations.model_dump(by_alias=True, exclude_none=True) for tool in listed}
    assert marks == dict.fromkeys(READING, reads) | {"report": writes, "spend": writes}
    for tool in listed:
        Draft202012Validator.check_schema(tool.input_schema)


@pytest.mark.sqlite_only
def test_the_tools_keep_their_names_and_arguments(tools):
    """Clients depend on these. A release may add a tool, or an argument that is not required."""
    listed = talk(server_of(tools), lambda client: client.list_tools()).tools
    assert {each.name: ({*each.input_schema["properties"]}, each.input_schema["required"]) for each in listed} == {
        "status": ({"part", "offset", "since"}, []),
        "ready": ({"task", "offset", "limit"}, []),
        "explain": ({"task", "repository", "run", "part", "offset"}, []),
        "show": ({"task", "part", "offset"}, ["task"]),
        "log": ({"task", "repository", "since", "after", "limit", "part", "offset"}, []),
        "report": ({"verdict", "text"}, ["verdict", "text"]),
        "spend": ({"cost", "tokens"}, []),
    }


@pytest.mark.sqlite_only
def test_a_whole_number_may_be_written_with_a_point(ask, gate):
    assert ask("ready", limit=1.0, offset=1.0) == ask("ready", limit=1, offset=1)
    assert ask("log", limit=2.0, after=1.0) == ask("log", limit=2, after=1)
    ask("spend", tokens=7.0)
    assert gate.show("t-1").jobs[0].tokens == 7


@pytest.mark.sqlite_only
def test_a_repeated_write_changes_nothing(ask, gate):
    def write():
        ask("spend", cost=0.1, tokens=7)
        ask("report", verdict="pass", text="Done.")
        return gate.show("t-1")

    first = write()
    assert (str(first.jobs[0].cost), first.jobs[0].tokens, first.reports[0].text) == ("0.1", 7, "Done.")
    assert write() == first


@pytest.mark.sqlite_only
def test_a_refusal_is_a_tool_error_with_its_code_and_changes_nothing(ask, gate):
    before = gate.show("t-1")
    for tool, arguments, code, words in [
        ("show", {"task": "nobody"}, "unknown_task", "nobody"),
        ("show", {}, "bad_usage", "Missing: task"),
        ("show", {"task": "t" * 1025}, "bad_usage", "maxLength is 1024"),
        ("show", {"task": 12}, "bad_usage", "string"),
        ("show", {"task": "t-1", "part": "/nothing"}, "invalid_part", "/nothing"),
        ("status", {"offset": 5}, "bad_usage", "needs a part"),
        ("status", {"part": "/tiles", "offset": -1}, "bad_usage", "minimum is 0"),
        ("ready", {"limit": 51}, "bad_usage", "maximum is 50"),
        ("ready", {"limit": True}, "bad_usage", "integer"),
        ("log", {"limit": 1001}, "bad_usage", "maximum is 1000"),
        ("log", {"since": "2027-01-05T12:00"}, "bad_usage", "offset"),
        ("log", {"since": "9" * 63 + "d"}, "bad_usage", "span"),
        ("explain", {}, "bad_usage", "either"),
        ("explain", {"task": "t-1", "run": "r-1"}, "bad_usage", "either"),
        ("start", {"task": "t-2"}, "bad_usage", "no tool 'start'"),
        ("spend", {"cost": "1", "dispatch": "another"}, "bad_usage", "no argument 'dispatch'"),
        ("spend", {"cost": "NaN"}, "invalid_spending", "NaN"),
        ("spend", {"tokens": -1}, "bad_usage", "minimum is 0"),
        ("report", {"verdict": "fine", "text": ""}, "bad_usage", "blocking"),
        ("report", {"verdict": "pass", "text": "a" * (MIB + 1)}, "bad_usage", "maxLength is 1048576"),
        ("report", {"verdict": "pass", "text": "é" * MIB}, "invalid_report", "report"),
    ]:
        error = ask(tool, **arguments)["error"]
        assert (error["code"], words in error["message"], len(error["message"]) < 300) == (code, True, True), error
    assert gate.show("t-1") == before


def test_a_missing_store_is_an_error_and_is_not_created(folder):
    with Gate.open(folder) as gate, Pools.open(folder) as pools:
        assert asker(reading_tools(gate, pools, gate._store.location))("status")["error"]["code"] == "not_configured"
    assert not folder.exists()


def test_a_refusal_of_the_system_is_a_tool_error(tmp_path):
    ask = asker({"status": Tool("", (tmp_path / "missing").read_text, {})})
    assert ask("status")["error"]["code"] == "system_error"


@pytest.mark.sqlite_only
def test_the_longest_brief_and_report_are_cut_and_paged(ask, gate):
    brief, report = "".join(f"{number:5}é\n" for number in range(8192)), "a" * (MIB - 3) + "end"
    gate.admit("t-1", brief=brief)
    ask("report", verdict="pass", text=report)

    shown = ask("show", task="t-1")
    notes = {note["part"]: (note["total"], note["returned"]) for note in shown["left_out"]}
    assert notes["/brief"] == (len(brief), len(shown["brief"]))
    assert notes["/reports/0/text"] == (MIB, len(shown["reports"][0]["text"]))
    assert shown["events"][-1]["seq"] == gate.events("t-1").events[-1].seq
    assert "".join(whole_part(ask, "show", "/brief", task="t-1")) == brief
    assert ask("show", task="t-1", part="/reports/0/text", offset=MIB - 4)["value"] == "aend"


@pytest.mark.sqlite_only
def test_many_tasks_with_the_longest_names_are_each_reached_once(ask, gate):
    names = [f"u{number:02}".ljust(1024, "x") for number in range(55)]
    for name in names:
        gate.admit(name, repository="acme/api")

    notes = {note["part"]: note["total"] for note in ask("status")["left_out"]}
    assert notes["/tasks/unstarted"] == 56
    assert sorted(row["task"] for row in whole_part(ask, "status", "/tasks/unstarted")) == ["t-2", *names]
    page = ask("ready", limit=50)
    assert ("left_out" in page, page["pagination"]["next_offset"]) == (False, len(page["items"]))

    seen, after = [], 0
    while (page := ask("log", after=after))["events"]:
        seen, after = seen + [event["seq"] for event in page["events"]], page["next_after"]
    assert seen == [event.seq for event in gate.events()]
    last = ask("log")
    assert [event["seq"] for event in last["events"]] == seen[last["left_out"][-1]["offset"] :]
    assert last["next_after"] == seen[-1]


@pytest.mark.sqlite_only
def test_over_a_pipe_it_only_reads(job, store):
    from mcp import StdioServerParameters

    async def conversation(client):
        assert [tool.name for tool in (await client.list_tools()).tools] == READING
        assert checked("explain", await client.call_tool("explain", {"task": "t-2"}))["answer"] == "must_wait"
        assert checked("spend", await client.call_tool("spend", {"cost": "1"}))["error"]["code"] == "bad_usage"

    talk(StdioServerParameters(command=WIPGATE, args=["mcp", "--store", store], env=dict(os.environ)), conversation)


@pytest.mark.sqlite_only
def test_over_a_pipe_a_job_from_the_queue_reports_and_spends(gate, tmp_path):
    """The job's command is the server, on two named pipes: a client in a process of its own would double the cost."""
    from mcp import StdioServerParameters

    async def conversation(client):
        assert [tool.name for tool in (await client.list_tools()).tools] == [*READING, "report", "spend"]
        assert checked("spend", await client.call_tool("spend", {"cost": "2.50", "tokens": 9}))["task"] == "t-1"
        report = await client.call_tool("report", {"verdict": "pass", "text": "é" * (MIB // 2)})
        assert checked("report", report)["task"] == "t-1"

    for name in ("t-1", "t-2"):
        gate.admit(name, repository="acme/api")
    for name in ("in", "out"):
        os.mkfifo(tmp_path / name)
    command = [WIPGATE, "next", "--max-seconds", "120", "--", "sh", "-c", 'exec "$0" mcp <in >out', WIPGATE]
    with subprocess.Popen(command, cwd=tmp_path) as queue:
        talk(StdioServerParameters(command="sh", args=["-c", "cat out & cat >in"], cwd=tmp_path), conversation)
    assert queue.returncode == 0

    found = gate.show("t-1")
    assert (float(found.jobs[0].cost), found.jobs[0].tokens, found.reports[0].text) == (2.5, 9, "é" * (MIB // 2))
    assert gate.show("t-2").jobs == ()


def test_without_the_extra_it_gives_the_install_command(monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "mcp", None)
    status, (out, err) = main(["mcp"]), capfd.readouterr()
    assert (status, out, "pip install 'wipgate[mcp]'" in err) == (1, "", True)


def test_neither_the_help_nor_a_module_imports_the_sdk():
    code = """import sys, wipgate.adapters._mcp.server
from wipgate.adapters._cli.main import main
main(["--help"])
sys.exit("mcp" in sys.modules)"""
    assert run(PYTHON, "-c", code).status == 0
