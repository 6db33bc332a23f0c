import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wipgate.policy._sync import harmless, request_text
from wipgate.policy._sync.text import BODY_BYTES_MAX, TITLE_BYTES_MAX

SECRET = "s3cret-@value#1"


def shown(text):
    return text.replace("\u200b", "|")


@pytest.mark.parametrize(
    ("brief", "title"),
    [
        ("Mend the gate\n\nIt is loose.", "Mend the gate"),
        ("\ufeff\r\n  ## Mend\tthe  gate \r\nIt is loose.", "Mend the gate"),
        ("#\nMend it", "Mend it"),
        ("#12 is back, says @kim", "#|12 is back, says @|kim"),
        (f"Use {SECRET}", "Use ***"),
        (" \n", "acme/api#|7"),
        (None, "acme/api#|7"),
    ],
)
def test_the_title_is_the_briefs_first_line(brief, title):
    text = request_text("acme/api#7", brief, None, [SECRET])
    assert (shown(text.title), text.body) == (title, "")


@pytest.mark.parametrize(
    "expected",
    [
        "@|kim, (@|acme/team), _@|kim_, é@|kim and `@|kim`",
        "Fixes #|1, closes: acme/api#|2, resolved GH-|3, erledigt !|4, fix #|**5**",
        "Fi|xes https://forge.example/a/b/issues/1 and **clo|ses**: [it](/a/b/issues/2), RESOL|VED <a href=x>",
        "&#|64;kim &|#x40;kim &|commat;kim &|num;1",
        "<|!-- wipgate -->",
        "/|agent go on\n /|lgtm",
        "# Done\n\nkim@example.org fixed the fixture in #include, C# and a @ b!\n/usr/bin/env https://x.example/a#L1",
    ],
)
def test_what_would_set_something_off_gets_a_space_of_no_width(expected):
    assert shown(harmless(expected.replace("|", ""), ())) == expected


def test_controls_hide_nothing():
    assert shown(harmless(f"\x1b[1m@\0kim\x1b[0m\r\n{SECRET[:3]}\x07{SECRET[3:]} \ud800", [SECRET])) == "@|kim\n*** ?"


def test_a_long_text_is_masked_and_then_cut_between_letters():
    title, body = request_text("t", "語" * 80 + SECRET + "語" * 9, "@語" * BODY_BYTES_MAX, [SECRET])
    assert title == "語" * 80 + "***語…"
    assert len(title.encode()) <= TITLE_BYTES_MAX
    assert BODY_BYTES_MAX - 3 <= len(body.encode()) <= BODY_BYTES_MAX
    assert body.endswith("\n\n[The rest was cut.]")


@given(st.lists(st.sampled_from([*"@#!<-1 \n\0`\\", "kim", "fixes ", "<!--", SECRET, "\x1b[m"])).map("".join))
def test_no_mixture_gets_through(text):
    safe = harmless(text, [SECRET])
    assert not re.search(r"(?<!\w)@\w|[#!]\d|<!--|s3cret", safe)
