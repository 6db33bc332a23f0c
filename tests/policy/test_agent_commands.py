"""Each agent's own command. `nox -s agents` runs the real programs with it."""

import json
from decimal import Decimal

import pytest

from wipgate.policy._agents import AGENTS, why_not_trusted

STREAMS = "--input-format stream-json --output-format stream-json --verbose"


def arguments(agent, own="", cost_left=None):
    return " ".join(AGENTS[agent].arguments("/job", cost_left, own.split()))


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("claude", f"-p --add-dir /job --permission-mode acceptEdits {STREAMS}"),
        ("codex", "exec --add-dir /job --sandbox workspace-write -c agents.enabled=false --json"),
        ("gemini", "--include-directories /job --approval-mode auto_edit --skip-trust --output-format stream-json"),
    ],
)
def test_an_agent_may_edit_its_files_and_prints_its_stream_and_the_users_arguments_follow(agent, expected):
    assert arguments(agent, "--model large") == f"{expected} --model large"


@pytest.mark.parametrize(
    ("agent", "own", "usual"),
    [
        ("claude", "--permission-mode plan", "--permission-mode acceptEdits "),
        ("codex", "--sandbox=read-only", "--sandbox workspace-write "),
        ("codex", "-s read-only", "--sandbox workspace-write "),
        ("gemini", "--approval-mode yolo", "--approval-mode auto_edit "),
    ],
)
def test_the_users_own_mode_replaces_the_usual_one(agent, own, usual):
    assert arguments(agent, own) == f"{arguments(agent).replace(usual, '')} {own}"


@pytest.mark.parametrize(
    ("own", "cap"), [("--model 1", "2.5"), ("--max-budget-usd 9", "2.5"), ("--max-budget-usd=1.5", "1.5")]
)
def test_claudes_last_cap_is_the_lower_of_the_users_and_what_the_task_has_left(own, cap):
    assert arguments("claude", own, Decimal("2.5")) == f"{arguments('claude', own)} --max-budget-usd {cap}"


def test_claude_gets_its_prompt_as_one_message_in_which_a_path_attaches_no_file():
    line, rest = AGENTS["claude"].input("Read @notes.md\nThen stop.").split("\n")
    message = {"role": "user", "content": "Read @notes.md\nThen stop."}
    assert json.loads(line) == {"type": "user", "message": message, "parent_tool_use_id": None, "client_composed": True}
    assert rest == ""


def test_an_agent_whose_settings_were_changed_is_not_run():
    assert why_not_trusted([".mcp.json"]) == (
        "The agent was not run, since it would take its rights from files that differ from the base: '.mcp.json'. "
        "Undo that, merge it into the base, or give a command of your own."
    )
