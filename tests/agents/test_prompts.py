"""A job's prompt, and the last message that is its report by default."""

import json
import re
from hashlib import sha256
from pathlib import Path

import pytest

from support import WIPGATE
from support.streams import claude_result, codex_says, codex_turn, gemini_result, gemini_says, stream

pytestmark = pytest.mark.sqlite_only

SAYING = {
    "claude": lambda text: stream(claude_result(result=text)),
    "codex": lambda text: stream(codex_says("Let me see."), codex_says(text), codex_turn()),
    "gemini": lambda text: stream(gemini_says(text), gemini_result()),
}


def result_file(job):
    return Path(re.search(r"`(/.*result\.json)`", job.prompt)[1])


def test_a_command_finds_the_jobs_prompt_in_its_folder(shift, tmp_path):
    shift.admit("t", brief="/clear the Größe")
    shift.do("blocking", "Which one?")
    shift.gate.retry("t", feedback="The old one.")

    with shift.gate.job() as job:
        prompt = job.prompt
        outcome = job.run(["sh", "-c", 'cp "$WIPGATE_JOB_DIR/prompt" "$0"', str(tmp_path / "prompt")])

    assert (outcome, (tmp_path / "prompt").read_text("utf-8")) == ("succeeded", prompt)
    assert re.search(r"(?s)^# Your role: developer.*/clear the Größe.*Which one\?.*The old one\.", prompt)
    assert not result_file(job).parent.exists()


@pytest.mark.parametrize(
    ("written", "outcome", "state"),
    [
        (None, "succeeded", "landing"),
        ('{"verdict": "blocking", "report": "Which one?"}', "succeeded", "stuck"),
        ('{"verdict": "blocking', "failed", "waiting"),
    ],
)
def test_an_agent_that_the_block_starts_itself_answers_as_its_prompt_says(shift, written, outcome, state):
    shift.admit("t")
    with shift.gate.job() as job:
        file = result_file(job)
        if written:
            file.write_text(written)
    assert (shift.gate.show("t").jobs[0].outcome, shift.state("t")[0], file.parent.exists()) == (outcome, state, False)


@pytest.mark.parametrize("agent", SAYING)
def test_the_report_is_the_last_message_without_secrets(desk, agent):
    desk.admit("t")
    said = SAYING[agent]("Mended, with hunter2hunter2.\n")
    desk.run("next", "--agent", agent, script='printf %s "$SAID"', SAID=said, MY_TOKEN="hunter2hunter2")
    assert desk.gate.show("t").reports[0].text == "Mended, with ***."


@pytest.mark.parametrize(
    "way",
    [
        'printf %s "$RESULT" > "$WIPGATE_RESULT"',
        f'printf Mine. > "$DESK/report"; {WIPGATE} report "$WIPGATE_DISPATCH" "$DESK/report" --verdict pass',
    ],
)
def test_a_report_of_its_own_stands(desk, way):
    desk.admit("t")
    told = {"SAID": SAYING["claude"]("Bye."), "RESULT": json.dumps({"report": "Mine."})}
    desk.run("next", "--agent", "claude", script=f'{way}; printf %s "$SAID"', **told)
    assert desk.gate.show("t").reports[0].sha256 == sha256(b"Mine.").hexdigest()
