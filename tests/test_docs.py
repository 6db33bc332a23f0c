"""What the README and the pages show is run, so it cannot go stale."""

import os
import re
import shutil
from pathlib import Path

import pytest

from wipgate.adapters._messages.reasons import REASONS
from wipgate.policy import CapacityReason
from wipgate.policy._readiness.checks import CHECKS
from wipgate.policy._readiness.executor import ExecutorState, ProofReason
from wipgate.policy._readiness.starting import LaunchReason
from wipgate.policy._readiness.stuck import STUCK_REASONS

from support import PYTHON, ROOT, WIPGATE, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIG = ROOT / "examples" / "config" / "wipgate.yaml"


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text()), 1)
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_snippet_runs(code, tmp_path):
    shutil.copy(CONFIG, tmp_path)
    ran = run(PYTHON, "-W", "error", "-c", code, cwd=tmp_path)
    assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("session", blocks("console"))
def test_each_command_of_a_console_block_exits_as_its_comment_says(session, tmp_path):
    if "wipgate init" not in session:
        shutil.copy(CONFIG, tmp_path)
    commands = re.findall(r"(?m)^\$ (.*?)(?: +# exit (\d+))?$", session)
    script = "\n".join(f'{command}\necho "exit $?"' for command, _ in commands)

    ran = run("sh", "-c", script, cwd=tmp_path, env={"PATH": f"{Path(WIPGATE).parent}:{os.environ['PATH']}"})

    assert re.findall(r"(?m)^exit (\d+)$", ran.out) == [status or "0" for _, status in commands], ran.err


@pytest.mark.parametrize("text", blocks("yaml"))
def test_a_yaml_snippet_is_a_valid_configuration(text, tmp_path, cli):
    (tmp_path / "shown.yaml").write_text(text)
    ran = cli("configure", tmp_path / "shown.yaml")
    assert ran.status == 0, ran.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_anchor_leads_to_a_heading(page):
    def anchors(target):
        headings = re.findall(r"(?m)^#+ (.*)$", (page.parent / target if target else page).read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(target, anchor) for target, anchor in links if anchor not in anchors(target)] == []


def test_every_command_is_documented(cli):
    commands = re.findall(r"(?m)^  ([a-z][a-z-]+(?: [a-z]+)?)  ", cli("--help").out)
    text = "".join(page.read_text() for page in PAGES)
    assert "start" in commands
    assert [name for name in commands if not re.search(rf"`(wipgate )?{name}[ `]", text)] == []


def reason_rows():
    rows = re.findall(r"(?m)^\| `(\w+)` \|(.*)\|$", (ROOT / "docs" / "reasons.md").read_text())
    return [(name, [cell.strip() for cell in cells.split("|")]) for name, cells in rows]


def test_every_reason_is_listed_once_with_its_meaning_and_what_to_do():
    of_checks = [check.reason for check in CHECKS if check.reason]
    known = {*of_checks, *LaunchReason, *REASONS, *CapacityReason, *ExecutorState, *ProofReason, *STUCK_REASONS}

    assert sorted(name for name, _ in reason_rows()) == sorted(known)
    assert [name for name, cells in reason_rows() if len(cells) < 2 or not all(cells)] == []


def test_the_checks_are_listed_in_their_order_with_their_answers():
    words = {True: "yes", False: "no", None: "unknown"}
    assert [(name, *cells[:2]) for name, cells in reason_rows() if len(cells) == 4] == [
        (check.reason, words[check.ready], words[check.dispatchable]) for check in CHECKS if check.reason
    ]
