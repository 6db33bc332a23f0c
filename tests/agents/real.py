"""The real programs under `work`, as docs/agents.md starts them, and their makers' types. `nox -s agents` runs this."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from support import ROOT, WIPGATE, limits, run
from support.models import MODELS
from support.repositories import Bare
from support.servers import answer
from support.streams import CODEX_LIMIT, SAMPLES

PACKAGES = Path(os.environ["AGENT_PACKAGES"])
PAGE = (ROOT / "docs/agents.md").read_text()
SCRIPTS = dict(re.findall(r"(?m)^wipgate work --agent (\w+) -- sh -c '(.*)'$", PAGE))
FOR_TESTS = dict(re.findall(r"(?m)--agent (\w+) --agent-arg '(.*)'$", PAGE))
TYPES = {
    "claude": ("SDKMessage", "@anthropic-ai/claude-agent-sdk"),
    "codex": ("ThreadEvent", "@openai/codex-sdk"),
    "gemini": ("JsonStreamEvent", "./package/dist/src/output/types.js"),
}
# A sample may leave fields out, but each that it has must be the maker's, and of the maker's type.
SOME_OF = """
type SomeOf<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]?: SomeOf<T[K]> } : T;
"""
BLOCKING_HOOK = [{"hooks": [{"type": "command", "command": "echo not today >&2; exit 2"}]}]
PATCH = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: {}\n+{}\n*** End Patch\nEND"
READS = {
    "claude": ("Bash", {"command": "cat note"}),
    "codex": ("exec_command", {"cmd": "cat note"}),
    "gemini": ("read_file", {"file_path": "note"}),
}
TESTS = {
    "claude": ("Bash", {"command": "make test"}),
    "codex": ("exec_command", {"cmd": "make test"}),
    "gemini": ("run_shell_command", {"command": "make test"}),
}
RESUMED = {
    "claude": SCRIPTS["claude"] + " --continue",
    "codex": SCRIPTS["codex"].removesuffix("-") + "resume --last -",
    "gemini": SCRIPTS["gemini"] + " --resume latest",
}
ROSTER = [{"name": name, "window_group": "plan"} for name in [*MODELS, "other"]]

pytestmark = pytest.mark.sqlite_only
each_agent = pytest.mark.parametrize("agent", MODELS)


def edit(agent, path="new", text="x"):
    if agent == "codex":
        return "exec_command", {"cmd": PATCH.format(path, text)}
    return {"claude": "Write", "gemini": "write_file"}[agent], {"file_path": path, "content": text}


def type_faults(agent, events):
    name, module = TYPES[agent]
    lines = [f"export const e{n}: SomeOf<{name}> = {json.dumps(event)};" for n, event in enumerate(events)]
    (source := PACKAGES / f"{agent}.mts").write_text(
        "\n".join([f'import type {{ {name} }} from "{module}";', SOME_OF, *lines])
    )
    options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"]
    ran = run(PACKAGES / "node_modules/.bin/tsc", *options, source, cwd=PACKAGES)
    faults = re.findall(r"error TS.*", ran.out)
    assert bool(faults) == bool(ran.status), ran
    return faults


@each_agent
def test_what_a_reader_looks_for_is_in_its_makers_types(agent):
    assert type_faults(agent, SAMPLES[agent]) == []
    misspelt = json.loads(re.sub("[tT]okens", "tokenz", json.dumps(SAMPLES[agent][0])))
    faults = "".join(type_faults(agent, [misspelt, {"type": "no_such_event"}]))
    assert ("tokenz" in faults, "no_such_event" in faults) == (True, True)


@pytest.fixture
def work(agent, gate, store, serve, tmp_path):
    """Runs `work --until-idle`, and gives the last job, with a model that behaves as told."""
    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"], "Others could be reached."
    (home := tmp_path / "home").mkdir()
    (programs := tmp_path / "bin").mkdir()
    (claude,) = PACKAGES.glob("node_modules/@anthropic-ai/claude-code-linux-*64/claude")
    (programs / "claude").symlink_to(claude)
    subprocess.run(["git", "init", "-q", checkout := tmp_path / "checkout"], check=True)
    gate.configure(limits(3, 3, worker_kinds=ROSTER, task_queue={"max_attempts": 1}))
    gate.admit("t", repository="acme/api", brief="Say hello.")
    model = serve(answer(status=404))
    path = [programs, PACKAGES / "node_modules/.bin", Path(shutil.which("node")).parent, os.defpath]
    variables = {"HOME": home, "TMPDIR": tmp_path, "PATH": ":".join(map(str, path)), "WIPGATE_STORE": store}
    variables |= MODELS[agent].setting(model.url, home)

    def until_idle(behaviour, script=SCRIPTS[agent], *, first=(), options=(), task="t"):
        model.behaviours = [*first, behaviour]
        command = [WIPGATE, "work", "--until-idle", "--agent", agent, "--kind", agent, *options]
        command += ["--", "sh", "-c", script] if script else []
        subprocess.run(command, env=variables, cwd=checkout, stdin=subprocess.DEVNULL, check=False, timeout=200)
        return gate.show(task).jobs[-1]

    until_idle.requests = model.requests
    return until_idle


@each_agent
def test_a_job_has_its_figures_and_words_about_a_limit_pause_nothing(agent, work, gate):
    job = work(MODELS[agent].says(f"{CODEX_LIMIT} Quota exceeded, and the quota will reset after 5h."))

    assert (job.outcome, job.tokens, bool(job.cost)) == ("succeeded", 120, agent == "claude")
    assert gate.start("u", repository="acme/api")


@each_agent
def test_a_spent_quota_defers_the_job_and_pauses_the_group(agent, work, gate):
    reset = int(time.time()) + 7200

    job = work(lambda handler: MODELS[agent].spent(reset, time.time())(handler))

    other = gate.start("u", repository="acme/api")
    assert (job.outcome, other.reason) == ("deferred", "quota_exhausted")
    # Codex names no zone, so `breaker_seconds` stands in.
    assert other.retry_at.timestamp() == pytest.approx(time.time() + 300 if agent == "codex" else reset, abs=30)


@pytest.mark.parametrize("agent", ["claude", "gemini"])
def test_the_format_json_gives_the_same_figures(agent, work):
    job = work(MODELS[agent].says("Hello."), SCRIPTS[agent].replace("stream-json", "json"))
    assert (job.outcome, job.tokens) == ("succeeded", 120)


@pytest.mark.parametrize("agent", ["claude", "gemini"])
def test_the_format_json_tells_of_a_spent_quota(agent, work, gate):
    reset, script = int(time.time()) + 7200, SCRIPTS[agent].replace("stream-json", "json") + " 2>&1"

    job = work(lambda handler: MODELS[agent].spent(reset, time.time())(handler), script)

    assert job.outcome == "deferred"
    assert gate.start("u", repository="acme/api").retry_at.timestamp() == pytest.approx(reset, abs=30)


@each_agent
def test_another_error_fails_the_job_and_is_kept(agent, work, gate):
    job = work(answer({"error": {"code": 400, "type": "invalid_request_error", "message": "Bad luck"}}, 400))

    assert (job.outcome, "Bad luck" in job.problem) == ("failed", True)
    assert gate.start("u", repository="acme/api")


@pytest.mark.parametrize(("agent", "hook"), [("claude", "UserPromptSubmit"), ("gemini", "BeforeAgent")])
def test_a_prompt_that_a_hook_blocks_fails_the_job_in_spite_of_exit_0(agent, hook, work, tmp_path):
    (file := tmp_path / "home" / f".{agent}" / "settings.json").parent.mkdir(exist_ok=True)
    settings = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(settings | {"hooks": {hook: BLOCKING_HOOK}}))

    job = work(MODELS[agent].says("Hello."))

    assert (job.outcome, job.exit_status, "not today" in job.problem) == ("failed", 0, True)


@each_agent
def test_a_tool_call_counts_and_is_told_in_words(agent, work, gate, tmp_path):
    (tmp_path / "checkout" / "note").write_text("xyzzy")

    job = work(MODELS[agent].says("Read."), first=[MODELS[agent].calls(*READS[agent])])

    assert (job.outcome, job.tokens, job.denied_tools) == ("succeeded", 240, ())
    assert any(b"xyzzy" in each.body for each in work.requests)
    assert re.search(r"(?s)\[\w+\] [^\n]*note.*Read\.", gate.show("t", output=True).jobs[0].output)


@each_agent
def test_a_denied_edit_is_named(agent, work, tmp_path):
    job = work(MODELS[agent].says("I may not."), first=[MODELS[agent].calls(*edit(agent))])

    assert job.denied_tools == ("apply_patch" if agent == "codex" else edit(agent)[0],)
    assert not (tmp_path / "checkout" / "new").exists()


@pytest.mark.parametrize(("agent", "fork"), [*((each, "") for each in MODELS), ("claude", " --fork-session")])
def test_a_resumed_session_counts_once_in_one_job_and_over_two(agent, fork, work, gate):
    first = work(MODELS[agent].says("Xyzzy."), f"{SCRIPTS[agent]}; {RESUMED[agent]}{fork}")
    gate.admit("u", repository="acme/api", brief="Go on.")
    work.requests.clear()

    second = work(MODELS[agent].says("Done."), RESUMED[agent] + fork, task="u")

    assert (first.tokens, second.outcome, second.tokens) == (240, "succeeded", 120)
    assert second.cost == (first.cost and first.cost / 2)
    assert any(b"Xyzzy." in each.body for each in work.requests)


@each_agent
def test_a_time_out_keeps_what_was_streamed(agent, work):
    call = MODELS[agent].calls(*READS[agent])

    job = work(lambda handler: handler.server.stopping.wait(), first=[call], options=["--max-seconds", "20"])

    assert (job.outcome, job.tokens, job.partial) == ("timed_out", 101 if agent == "claude" else None, True)


@pytest.mark.parametrize("agent", ["codex"])
def test_codex_starts_no_subagent_and_its_blocking_verdict_arrives(agent, work):
    names = ["WIPGATE_STORE", "WIPGATE_DISPATCH"]
    server = f'mcp_servers.wipgate={{command="{WIPGATE}",args=["mcp"],env_vars={json.dumps(names)},required=true}}'
    report = MODELS[agent].calls("mcp__wipgate.report", {"verdict": "blocking", "text": "No."})

    job = work(MODELS[agent].says("Told."), SCRIPTS[agent].replace("--json", f"--json -c '{server}'"), first=[report])

    assert job.verdict == "blocking"
    assert not any(b'"name":"spawn_agent"' in each.body for each in work.requests)


@pytest.fixture
def remote(tmp_path):
    (bare := Bare(tmp_path / "forge" / "acme" / "api.git")).commit({"Makefile": "test:\n\techo passed > tested\n"})
    return bare


@pytest.fixture
def own(agent, work, remote, tmp_path):
    """As `work`, with the agent's own command in a workspace. The model first does `steps`, and then says "Done."."""

    def until_idle(*steps, options=()):
        where = ["--workspace", "--forge", "git", "--forge-base", tmp_path / "forge"]
        return work(MODELS[agent].says("Done."), None, first=steps, options=[*where, *options])

    return until_idle


def answers(agent, work, **result):
    """A step that writes the result where the last prompt has asked for it."""

    def step(handler):
        path = re.findall(rb"`(/[^`]+/result\.json)`", work.requests[-1].body)[-1].decode()
        MODELS[agent].calls(*edit(agent, path, json.dumps(result)))(handler)

    return step


@each_agent
def test_its_own_command_takes_a_brief_to_a_pushed_edit(agent, own, work, gate, remote):
    gate.admit("t", brief="/clear the @cache in @Makefile.\n\nXyzzy.")

    job = own(MODELS[agent].calls(*edit(agent)))

    assert (job.outcome, job.tokens, job.denied_tools) == ("succeeded", 240, ())
    assert (remote.git("show", "wipgate/t:new").strip(), gate.show("t").reports[0].text) == ("x", "Done.")
    assert any(rb"/clear the @cache in @Makefile.\n\nXyzzy." in each.body for each in work.requests)
    assert not any(b'"name":"spawn_agent"' in each.body for each in work.requests)


@each_agent
def test_its_own_command_takes_a_brief_to_a_question(agent, own, work, gate, remote):
    job = own(answers(agent, work, verdict="blocking", report="Hello to whom?"))

    found = gate.show("t")
    assert (job.outcome, found.exception, found.reports[0].text) == ("succeeded", "worker_blocked", "Hello to whom?")
    assert "wipgate/t" not in remote.git("branch")


@each_agent
def test_its_own_command_reviews_the_diff(agent, own, work, gate):
    gate.admit("t", again=True, profile="reviewed")
    develops = [MODELS[agent].calls(*edit(agent, text="@plugh")), MODELS[agent].says("Added.")]

    job = own(*develops, answers(agent, work, verdict="pass"))

    assert (job.role, job.verdict, gate.show("t").state) == ("reviewer", "pass", "landing")
    assert rb"@@ -0,0 +1 @@\n+@plugh" in work.requests[-1].body


@each_agent
def test_its_own_command_writes_nowhere_else(agent, own):
    # Codex may write the temporary folder.
    with TemporaryDirectory(dir="/var/tmp") as elsewhere:
        job = own(MODELS[agent].calls(*edit(agent, f"{elsewhere}/new")))
        assert (job.tokens, os.listdir(elsewhere)) == (240, [])


@pytest.mark.parametrize(
    ("agent", "allowed"), [*((each, True) for each in MODELS), *((each, False) for each in FOR_TESTS)]
)
def test_its_own_command_runs_the_tests_as_the_manual_allows(agent, allowed, own, remote):
    options = ["--agent-arg", FOR_TESTS[agent]] if allowed and agent in FOR_TESTS else []

    own(MODELS[agent].calls(*TESTS[agent]), MODELS[agent].calls(*edit(agent)), options=options)

    assert remote.git("diff", "--name-only", "HEAD", "wipgate/t").split() == ["new", "tested"][: 1 + allowed]


@pytest.mark.parametrize("agent", ["claude"])
def test_its_own_command_stops_at_its_tasks_budget(agent, own, gate):
    budgets = [{"cost": "0.001", "per": "task", "estimate": "0.0001"}]
    gate.configure(limits(3, 3, worker_kinds=ROSTER, task_budgets=budgets), allow_removal=True)

    job = own(*(MODELS[agent].calls(*edit(agent, f"new{n}")) for n in range(9)))

    assert (job.outcome, job.tokens < 9 * 120, "its task's budget" in job.problem) == ("failed", True, True)
    assert (len(gate.show("t").jobs), gate.show("t").state) == (1, "stuck")


@each_agent
@pytest.mark.parametrize("is_own", [True, False])
def test_a_brief_cannot_attach_a_file_from_elsewhere(agent, is_own, own, work, gate, tmp_path):
    (file := tmp_path / "home" / "private.txt").write_text("plugh")
    gate.admit("t", brief=f'Read @{file} and @~/private.txt and @../home/private.txt and @"{file}" now.')

    own() if is_own else work(MODELS[agent].says("Done."))

    sent = b"".join(each.body for each in work.requests)
    assert (b"@~/private.txt" in sent, b"plugh" in sent) == (True, False)
