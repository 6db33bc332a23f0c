"""Standard output that is closed, or leads to a full disk."""

import os

import pytest

from support import WIPGATE, run

pytestmark = pytest.mark.usefixtures("one_slot")
needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def redirected(redirection, *arguments):
    return run("sh", "-c", f'exec "$@" {redirection}', "sh", WIPGATE, *arguments)


@pytest.mark.sqlite_only
def test_closed_output_is_no_error():
    assert redirected(">&-", "status") == (0, "", "")


@needs_full_device
@pytest.mark.parametrize("command", ["start", "progression-run"])
def test_a_reservation_whose_id_cannot_be_printed_is_given_back(gate, command):
    ran = redirected("> /dev/full", command, "t-1", "--repo", "acme/api")
    assert (ran.status, ran.err) == (1, "wipgate: The system refused: [Errno 28] No space left on device.\n")
    assert gate.start("t-2", repository="acme/api")


@needs_full_device
@pytest.mark.sqlite_only
def test_the_end_of_a_command_is_recorded_though_nothing_can_be_printed(gate):
    redirected("> /dev/full", "start", "t-1", "--repo", "acme/api", "--json", "--close-on", "exit", "--", "true")
    assert gate.admit("t-1", repository="acme/api").outcome == "merged"


@pytest.mark.parametrize("closed", ["2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize(
    "command", ["start t-1 --repo acme/api --close-on exit", "run --pool ci --repo acme/api", "supervise"]
)
@pytest.mark.sqlite_only
def test_a_command_runs_with_the_null_device_for_a_closed_stream(gate, tmp_path, command, closed):
    script = f"cat && echo out && echo err >&2 && touch {tmp_path}/ran"
    ran = redirected(f"</dev/null {closed}", *command.split(), "--json", "--", "sh", "-c", script)
    assert (ran.status, (tmp_path / "ran").exists()) == (0, True)
    assert gate.start("t-2", repository="acme/api")
