"""Whatever others write, what comes of it keeps its limit and shows no secret. The benchmark `text` has the time."""

import json
import re

from hypothesis import example, given
from hypothesis import strategies as st

from wipgate.policy._agents.stream import MESSAGE_CHARACTERS_MAX, Stream
from wipgate.policy._issues.hidden import visible
from wipgate.policy._issues.rule import BODY_LETTERS_MAX
from wipgate.policy._landing.feedback import LINE_LETTERS_MAX, LOG_LINES, feedback
from wipgate.policy._output import OUTPUT_BYTES_MAX, to_keep
from wipgate.policy._tasks import FEEDBACK_BYTES_MAX
from wipgate.policy._tasks.admission import BRIEF_BYTES_MAX
from wipgate.policy.landing import CheckRun, CheckState

from support import NOW
from support.fuzzing import fuzz
from support.model_issues import Desk
from support.odd_text import SECRET, odd_texts

UNSEEN = re.compile("[\0\x1b\r\u200b\U000e0078]")


@fuzz(25)
@given(odd_texts(BODY_LETTERS_MAX))
@example("a" * (BRIEF_BYTES_MAX - len("Fix it\n\n")))
@example("語" * (BRIEF_BYTES_MAX // 3))
def test_an_issue_gives_a_brief_that_fits_or_is_passed_over_as_too_long(body):
    (desk := Desk()).file(body=body)
    desk.sync()
    if desk.passed:
        assert ("64 KiB" in desk.passed[1].detail, len(body.encode()) > BRIEF_BYTES_MAX - 8) == (True, True)
    else:
        assert (len(desk.brief().encode()) <= BRIEF_BYTES_MAX, UNSEEN.search(desk.brief())) == (True, None)


@fuzz(100)
@given(
    st.lists(st.sampled_from(["> ", "- ", "1. "]), max_size=30).map("".join),
    st.sampled_from(["<!---->", "![](a)", "[a](b)", "<b>", "<?a>", "`a`"]),
    st.sampled_from([0, 1, 150]),
    st.sampled_from(["<!-- {} -->", "<?{}>", "![{}](a)", '[a](b "{}")', "[a](b ({}))", "<b title='{}'>"]),
)
def test_no_depth_and_no_crowd_shows_what_is_hidden(nesting, neighbour, count, hiding):
    shown = visible(f"First\n\n{nesting}a {neighbour * count} {hiding.format('HIDDEN')}\n\nLast")
    assert ("HIDDEN" in shown, shown.startswith("First"), shown.endswith(("Last", "cut.]"))) == (False, True, True)


@fuzz(40)
@given(odd_texts(200_000))
def test_a_log_gives_feedback_that_fits(log):
    told = feedback(None, None, [], [(CheckRun("ci", CheckState.FAILED), log)], [SECRET])
    lines = [each for each in told.split("\n") if each.strip("`")]
    assert (len(told.encode()) <= FEEDBACK_BYTES_MAX, SECRET in told, "\x1b" in told) == (True, False, False)
    assert (len(lines) < 2 * LOG_LINES, max(map(len, lines)) <= LINE_LETTERS_MAX + 1) == (True, True)


@fuzz(40)
@given(odd_texts(MESSAGE_CHARACTERS_MAX), st.integers(1, 2))
def test_an_agents_output_is_kept_within_its_limits(text, count):
    stream, event = Stream("gemini"), json.dumps({"type": "message", "role": "assistant", "content": text}).encode()
    kept = to_keep("".join(stream.hear(event, NOW).words for _ in range(count)).encode(), [SECRET])
    assert stream.last_message == (text * count)[:MESSAGE_CHARACTERS_MAX]
    assert (len(kept.encode()) <= OUTPUT_BYTES_MAX, SECRET in kept) == (True, False)
