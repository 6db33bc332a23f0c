"""What is kept and shown of a job's output."""

import pytest

from wipgate.policy._output import LAST_LINES, OUTPUT_BYTES_MAX, JobTexts, fenced, to_keep, unquoted


@pytest.mark.parametrize(
    ("output", "kept"),
    [(b"\x1b[31mred\x1b[0m", "red"), (b"1%\r2%\r\ndone", "1%\n2%\ndone"), (b"a\xffb", "a\ufffdb")],
)
def test_output_is_kept_as_plain_text(output, kept):
    assert to_keep(output, ()) == kept


def test_long_output_is_cut_between_characters():
    rest = "x" * (OUTPUT_BYTES_MAX - 1)
    assert to_keep(f"\u00e9{rest}".encode(), ()) == rest


def test_the_last_lines_leave_out_blank_ones_at_the_end():
    lines = [f"line {n}" for n in range(LAST_LINES + 1)]
    assert JobTexts("\n".join(lines) + "\n\n").last_lines == "\n".join(lines[1:])


@pytest.mark.parametrize(
    ("problem", "shown"),
    [
        (
            "It exited with 1. The agent reported an error: no key\nfor you",
            "It exited with 1. The agent reported an error.",
        ),
        ("It exited with 1.", "It exited with 1."),
        (None, None),
    ],
)
def test_a_problem_can_be_told_without_the_agents_own_words(problem, shown):
    assert unquoted(problem) == shown


@pytest.mark.parametrize(("text", "fence"), [("a", "```"), ("``", "```"), ("```", "````")])
def test_a_fence_is_just_longer_than_any_in_its_text(text, fence):
    assert fenced(text) == f"{fence}\n{text}\n{fence}"
