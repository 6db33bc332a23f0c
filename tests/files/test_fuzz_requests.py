"""Whatever a job, an agent or a browser sends gives the right value or a clear error, on any store."""

import itertools
import json
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wipgate.adapters import Pools
from wipgate.adapters._gate.running.attending import record_end
from wipgate.adapters._gate.running.job_folder import RESULT, read_result
from wipgate.adapters._mcp.server import answer
from wipgate.adapters._mcp.tools import job_tools, reading_tools
from wipgate.adapters._web.app import application
from wipgate.adapters._web.dashboard import Dashboard
from wipgate.adapters._web.links import Links
from wipgate.policy._queue import ending_of
from wipgate.policy._tasks import JobOutcome

from support.fuzzing import VALUES, WORDS, damaged, fuzz, mistyped

pytestmark = pytest.mark.long_on_postgres

SAID = {
    "verdict": "pass",
    "report": "Done.",
    "branch": "agent/fix",
    "pull_request": 42,
    "cost": "2.50",
    "tokens": 9,
    "quota_until": None,
}
CALLS = {
    "status": {"part": "/tiles", "offset": 0},
    "ready": {"task": "t", "offset": 0, "limit": 5},
    "explain": {"task": "u", "repository": "acme/api", "run": None},
    "show": {"task": "t", "part": "/events/0/kind", "offset": 1},
    "log": {"task": "t", "repository": "acme/api", "since": "12h", "after": 0, "limit": 5},
    "report": {"verdict": "pass", "text": "Done."},
    "spend": {"cost": "2.50", "tokens": 9},
}
QUERIES = {
    "/tasks": {"name": "t", "repository": "acme", "state": "waiting", "page": "1"},
    "/task": {"name": "t"},
    "/task.json": {"name": "t"},
    "/log": {"task": "t", "repository": "acme/api", "before": "9"},
    "/list": {"of": "queue", "page": "1"},
}
_names = (f"task-{number}" for number in itertools.count())


def encoded(text):
    return text.encode(errors="surrogatepass")


def is_clear(message):
    return 0 < len(encoded(message)) < 2000


@fuzz(30)
@given(st.one_of(damaged(SAID).map(json.dumps).map(encoded), mistyped(json.dumps(SAID)).map(encoded), st.binary()))
@example(b'{"report": "\\u0000", "cost": 1e-400}')
@example(b'{"\\ud800verdict": 1, "verdic\\u0000": 1}')
def test_a_result_file(shift, tmp_path, content):
    shift.admit(task := next(_names))
    (tmp_path / RESULT).write_bytes(content)
    with shift.gate.job() as job:
        result = read_result(tmp_path)
        record_end(shift.gate._store, job.dispatch, ending_of(JobOutcome.SUCCEEDED, 0, result))
    details = shift.gate.show(task)
    shift.gate.close_task(task, outcome="abandoned")
    shift.gate.resume(kind="quick")

    (recorded,) = details.jobs
    if result.value_or(None) is None:
        assert (recorded.outcome, is_clear(recorded.problem)) == ("failed", True)
    else:
        said = json.loads(content)
        assert (recorded.outcome, recorded.tokens) == ("succeeded", said.get("tokens"))
        assert [(each.verdict, each.text) for each in details.reports] == [
            (said.get("verdict") or "pass", said.get("report") or "")
        ]


@fuzz(15)
@given(st.binary() | (st.text() | st.sampled_from(WORDS)).map(encoded))
@example(b"\xff\xfe\x00\xd8")
@example(b"a\0b\0c")
@example(b"x" * (2**20 + 1))
def test_a_report(shift, cli, tmp_path, content):
    shift.admit(task := next(_names))
    (file := tmp_path / "report").write_bytes(content)
    with shift.gate.job() as job:
        ran = cli("report", job.dispatch, file, "--verdict", "blocking")
    (report,) = shift.gate.show(task).reports
    assert cli("show", task).status == 0
    shift.gate.close_task(task, outcome="abandoned")

    if len(content) > 2**20:
        assert (ran.status, "1,048,576 bytes" in ran.err, report.verdict) == (2, True, "pass")
    else:
        assert (ran.status, report.verdict) == (0, "blocking")
        assert report.text == content.decode(json.detect_encoding(content), "replace")


@pytest.fixture
def tools(shift, store):
    shift.admit("t")
    with shift.gate.job() as job, Pools.open(store) as pools:
        yield reading_tools(shift.gate, pools) | job_tools(shift.gate, job.dispatch)


@fuzz(60)
@given(data=st.data())
def test_an_mcp_call(tools, data):
    name = data.draw(st.sampled_from(list(CALLS)))
    key, good = data.draw(st.sampled_from(list(CALLS[name].items())))
    arguments = data.draw(damaged(CALLS[name]) | mistyped(str(good), "r-1").map(lambda text: CALLS[name] | {key: text}))

    wire = answer(tools, name, arguments)

    assert len(json.dumps(wire, ensure_ascii=False, allow_nan=False).encode()) <= 16_384
    if error := wire.get("error"):
        assert (error["code"].startswith(("store_", "system_")), is_clear(error["message"])) == (False, True), error


def test_the_calls_that_are_damaged_are_good(tools):
    assert {name: answer(tools, name, CALLS[name]).get("error") for name in tools} == dict.fromkeys(CALLS)


@pytest.fixture
def get(shift):
    shift.admit("t")
    board = Dashboard(shift.gate.show, None, Links(served=True), 5)
    client = application(shift.gate._store, board, ["localhost"], "key").test_client()

    def get(path, query):
        got = client.get(path, query_string=query, headers={"Wipgate-Key": "key"})
        return got.status_code, got.text

    return get


@fuzz(60)
@given(data=st.data())
def test_an_address_of_the_dashboard(get, data):
    path = data.draw(st.sampled_from(list(QUERIES)))
    key, good = data.draw(st.sampled_from(list(QUERIES[path].items())))
    text = data.draw(VALUES.map(str) | mistyped(good, "<marquee>"))

    status, body = get(path, "&".join(f"{k}={quote(encoded(v))}" for k, v in (QUERIES[path] | {key: text}).items()))

    assert status in (200, 400, 404), body
    assert path.endswith(".json") or "<marquee" not in body
    if len(encoded(text.strip())) > 1024:
        assert status == 400
