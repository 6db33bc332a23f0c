"""`--workspace --agent NAME` with no command, on stand-ins for the agents. tests/agents/real.py has the real ones."""

import json
import os
import re
import shlex
from decimal import Decimal

import pytest

from wipgate.policy import _stops

from support import ROOT, limits
from support.streams import claude_result, claude_says, codex_turn, gemini_result, stream

pytestmark = pytest.mark.sqlite_only

DONE = {"claude": claude_result(result="Mended."), "codex": codex_turn(), "gemini": gemini_result()}
HANG = "exec sleep 600"
PAGES = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
RECIPES = sorted(set(re.findall(r"(?m)^wipgate (.* --workspace --agent .*)$", PAGES)))


@pytest.fixture
def program(shop, monkeypatch):
    """Puts one on the PATH, which notes what it gets, edits a file, prints these events, and then does `then`."""
    (folder := shop.folder / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(agent, *events, then=""):
        (folder / "events").write_text(stream(*events))
        (folder / agent).write_text(f"""#!/bin/sh
printf '%s\\n' "$@" | sed "s|$WIPGATE_JOB_DIR|JOB_DIR|" > {folder}/arguments
cat > {folder}/input
echo "$WIPGATE_DISPATCH" > new
cat {folder}/events
{then}
""")
        (folder / agent).chmod(0o700)

    install.got = lambda name: (folder / name).read_text()
    return install


def take(shop, agent, *more):
    return shop.cli("next", *shop.forge, "--workspace", "--agent", agent, *more)


def with_budgets(shop, *budgets):
    shop.gate.configure(limits(9, 9, task_queue={"retry_seconds": 0}, task_budgets=list(budgets)))


def in_python(shop, agent, **how):
    with shop.gate.job(workspaces=shop.workspaces()) as job:
        return job.run(agent=agent, **how)


def streamed(tokens):
    return claude_says("", message={"id": "m1", "usage": {"input_tokens": tokens}})


@pytest.mark.parametrize("agent", DONE)
def test_it_gets_the_least_permissions_and_the_prompt_as_its_input(shop, program, agent):
    (arguments,) = re.findall(rf"(?m)^\| `{agent}` \| `{agent} (.*)` \|$", PAGES)
    program(agent, DONE[agent])
    shop.admit()

    ran = take(shop, agent, "--agent-arg", "--model", "--agent-arg", "a b")

    assert (ran.status, shop.files()) == (0, {"new"}), ran.err
    assert program.got("arguments").splitlines() == [*arguments.split(), "--model", "a b"]
    given = program.got("input")
    assert "\nMend the login.\n" in (json.loads(given)["message"]["content"] if agent == "claude" else given)


def test_the_users_own_mode_takes_the_place_of_ours(shop, program):
    program("codex", DONE["codex"])
    shop.admit()
    assert in_python(shop, "codex", agent_args=["--sandbox=read-only"]) == "succeeded"
    assert "workspace-write" not in program.got("arguments")


@pytest.mark.parametrize(("own", "cap"), [((), "1.75"), (("9",), "1.75"), (("0.5",), "0.5")])
def test_the_cap_is_the_least_that_its_tasks_budgets_leave(shop, program, own, cap):
    others = [{"per": "24h"}, {"per": "task", "role": "reviewer"}]
    ours = [{"cost": cost, "per": "task", "estimate": 0.1} for cost in (5, 2)]
    with_budgets(shop, *ours, *({"cost": 1, "estimate": 0.1} | each for each in others))
    program("claude", claude_result(0.25, is_error=True))
    shop.admit()
    take(shop, "claude")

    take(shop, "claude", *(f"--agent-arg=--max-budget-usd={each}" for each in own))

    assert program.got("arguments").splitlines()[-2:] == ["--max-budget-usd", cap]


@pytest.mark.parametrize(
    ("budget", "event", "then"),
    [
        ({"tokens": 1000, "estimate": 10}, streamed(1001), HANG),
        ({"cost": 2, "estimate": 0.1}, claude_result(2.01, subtype="error_max_budget_usd"), "exit 1"),
    ],
)
def test_past_its_tasks_budget_it_ends_and_goes_on_only_with_a_greater_one(shop, program, budget, event, then):
    with_budgets(shop, budget | {"per": "task"})
    program("claude", event, then=then)
    shop.admit()

    assert take(shop, "claude").status not in (0, 124)

    (job,) = shop.gate.show("t").jobs
    assert (job.outcome, "used up its task's budget" in job.problem) == ("failed", True)
    assert shop.situation() == ("stuck", "task_budget_exhausted")
    with_budgets(shop, {"cost": 9, "per": "task", "estimate": 0.1})
    program("claude", DONE["claude"])
    assert take(shop, "claude").status == 0


def test_work_that_is_finished_is_kept_whatever_it_has_used(shop, program):
    with_budgets(shop, {"tokens": 10, "per": "task", "estimate": 1})
    program("codex", DONE["codex"], then="sleep 0.6")
    shop.admit()
    assert (in_python(shop, "codex"), shop.files()) == ("succeeded", {"new"})


@pytest.mark.parametrize(
    ("event", "then", "outcome"),
    [
        (DONE["claude"], HANG, "succeeded"),
        (claude_result(is_error=True), HANG, "failed"),
        (DONE["claude"], f'echo "{{" > "$WIPGATE_RESULT"; {HANG}', "failed"),
    ],
)
def test_one_that_lingers_is_ended_with_the_outcome_of_its_final_event(
    shop, program, monkeypatch, event, then, outcome
):
    monkeypatch.setattr(_stops, "LINGERING_SECONDS", 0.3)
    program("claude", event, then=then)
    shop.admit()

    assert in_python(shop, "claude") == outcome

    (job,) = shop.gate.show("t").jobs
    assert (job.outcome, job.cost) == (outcome, Decimal("0.25"))
    assert shop.situation()[0] == ("landing" if outcome == "succeeded" else "waiting")


def test_silence_ends_it_and_a_result_that_only_answers_the_signal_is_no_success(shop, program, monkeypatch):
    monkeypatch.setattr(_stops, "OWN_SILENCE_SECONDS", 0.5)
    (last := shop.folder / "last").write_text(stream(DONE["claude"]))
    program("claude", streamed(1), then=f"trap 'cat {last}; exit' TERM; sleep 600 & wait")
    shop.admit()

    assert in_python(shop, "claude") == "timed_out"

    assert "0.5 s of silence" in shop.gate.show("t").jobs[0].problem


@pytest.mark.parametrize(
    "arguments",
    [["--agent", "claude"], ["--agent-arg", "-x"], ["--agent", "claude", "--agent-arg", "-x", "--", "true"]],
)
@pytest.mark.parametrize("command", ["next", "work"])
def test_without_a_workspace_there_is_no_command_of_its_own(shop, command, arguments):
    shop.admit()
    assert (shop.cli(command, *arguments).status, shop.gate.show("t").jobs) == (2, ())


def test_nor_is_there_in_python(shop):
    shop.admit()
    with shop.gate.job() as job, pytest.raises(ValueError, match="Give a command"):
        job.run(agent="claude")


@pytest.mark.parametrize("line", RECIPES)
def test_a_line_of_the_manual_takes_a_task_to_an_open_pull_request(shop, program, github, monkeypatch, line):
    command, *arguments = shlex.split(line.replace("https://github.com", f"{github.url} --forge github"))
    agent = arguments[arguments.index("--agent") + 1]
    program(agent, DONE[agent])
    shop.repository = github.repository(owner := github.user())
    (shop.folder / "token").write_text(token := github.token(owner))
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", "" if "--token-file" in arguments else token)
    monkeypatch.chdir(shop.folder)
    if "--issues" in arguments:
        arguments[arguments.index("--repo") + 1] = shop.repository
        github.new_label(shop.repository, label := arguments[arguments.index("--issues") + 1])
        github.label(shop.repository, github.issue(shop.repository, owner), owner, label)
    else:
        shop.admit()

    ran = shop.cli(command, *arguments, *["--until-idle"] * (command == "work"))

    assert (ran.status, len(github.pull_requests(shop.repository))) == (0, 1), ran.err


def test_work_ends_at_once_if_the_program_is_missing(shop, monkeypatch):
    monkeypatch.setenv("PATH", str(shop.folder))
    ran = shop.cli("work", *shop.forge, "--workspace", "--agent", "claude")
    assert (ran.status, "'claude' was not found. Check its name and PATH" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("agent", "file", "ending"),
    [
        ("claude", ".claude/settings.json", "true"),
        ("gemini", ".gemini/settings.json", "echo .gemini >>.gitignore; false"),
        pytest.param("codex", ".codex/config.toml", "false", marks=pytest.mark.long),
    ],
)
def test_it_is_not_run_on_settings_that_an_earlier_job_has_written(shop, program, agent, file, ending):
    program(agent, DONE[agent])
    shop.admit(profile="reviewed")
    shop.next(f"mkdir {file.partition('/')[0]}; echo more >{file}; {ending}", status=ending != "true")

    ran = take(shop, agent, "--workspace-root", shop.folder / "root")

    assert (ran.status, f"differ from the base: '{file}'" in ran.err) == (1, True), ran.err
    assert not (shop.folder / "bin" / "input").exists()


def test_the_bases_settings_are_heeded_though_it_has_changed_them_since(shop, program):
    program("gemini", DONE["gemini"])
    shop.remote.commit({".env": "A=1\n"})
    shop.admit()
    shop.next("touch a; false", status=1)
    shop.remote.commit({".env": "A=2\n"})
    assert in_python(shop, "gemini") == "succeeded"
