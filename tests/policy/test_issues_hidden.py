"""The agent gets what the person saw."""

import pytest

from wipgate.policy._issues.hidden import brief_of, visible

HIDDEN = {
    "a <!-- x --> b": "a  b",
    "a\r\n\r\n<!--\r\nx\r\n\r\nx\r\n-->\r\nb": "a\n\n\nb",
    "a\n\n<!-- x\n\nx": "a",
    "<div>\n<!-- x\n\nx\n\n```\nx\n```": "<div>",
    "<div>\n`<!-- x -->`\n</div>": "<div>\n``\n</div>",
    "a `b\n\n<!-- x --> c`": "a `b\n\n c`",
    "- a `b\n- <!-- x --> c`": "- a `b\n-  c`",
    "a \\`<!-- x -->`": "a \\``",
    "a ``<!-- x -->`": "a ```",
    "> ```\n> a\n\n<!-- x -->": "> ```\n> a",
    "a <?x x?> <!X x> <![CDATA[x]]> b": "a    b",
    '<IMG alt="x > x" src="a.png" title=x> <b x>c</b>': '<IMG src="a.png"> <b>c</b>',
    "![x x](a.png 'x') [b](c \"x\") [d](e (x))": "![](a.png) [b](c) [d](e)",
    "![x [x] x \\] x `]` x](a) b": "![](a) b",
    "![x [x](x) x](a) b": "![](a) b",
    "a ![x [x [x]] x](a) b": "a ![](a) b",
    "a\n\n[//]: # (x)\n[x]: x": "a",
    '[a][B]\n\n[b]: https://c "x"': "[a][B]\n\n[b]: https://c",
    "```py x x\na b\n```": "```py\na b\n```",
    "a\u200b\u2060\U000e0078\U000e0100\u202e\x1b\x00\u3164b": "ab",
    "a" + "<!---->" * 101 + "![x](b)": "a![](b)",
    "[a](b](c 'x') [d](e (x \\( x))": "[a](b](c) [d](e)",
    ">" * 25 + " a <!-- x -->\n\nb": "[Text that is nested too deeply was cut.]\nb",
    "a\n\n" + "- " * 12 + "b <!-- x -->": "a\n[Text that is nested too deeply was cut.]",
    "`\u200b``\n\n<!-- x -->": "```",
}
SHOWN = [
    "vec![vec![vec![0]]] is slow",
    "Keep `<!-- this -->` and ``a ` <!-- b -->``.",
    "```html\n<!-- a -->\n<p id=b>\n```",
    "a\n\n    <!-- b -->",
    "a \\<!-- b --> and c <!-- d",
    "List<String> if a < b and c > d, see <https://e.invalid/f> or <g@h.invalid>",
    "# Head\n\n> a\n>\n> b\n\n---\n\n1. c\n\n   d\n\n| e |\n|---|\n| f |",
    "👨\u200d👩\u200d👧 ❤\ufe0f क्\u200cष",
]


@pytest.mark.parametrize("typed", HIDDEN)
def test_hidden_text_is_left_out(typed):
    assert visible(typed) == HIDDEN[typed]


@pytest.mark.parametrize("typed", SHOWN)
def test_what_is_shown_stays(typed):
    assert visible(typed) == typed


@pytest.mark.parametrize(("opener", "left"), [("<!--", "a"), ("<?", "a"), ("<!b", "a"), ("![", "a![")])
def test_past_a_hundred_in_a_paragraph_what_is_never_closed_hides_the_rest(opener, left):
    assert (visible(f"a{opener}" * 100), visible(f"a{opener}" * 101)) == (f"a{opener}" * 100, left)


def test_a_title_is_one_line_and_no_markdown():
    assert brief_of(" Drop\u200b\n<!-- a --> ", "") == "Drop <!-- a -->"


@pytest.mark.parametrize(
    ("typed", "seen"),
    [
        ("a\rb", "a\nb"),
        ("a\n\n\nb", "a\n\n\nb"),
        ("<div><!-- x --><!-- x\n\nx", "<div>"),
        ("<div><!-->\n\na", "<div>\n\na"),
        ('<a href="a" title="x" src="b">', '<a href="a" src="b">'),
    ],
)
def test_lines_keep_their_places_a_tag_its_addresses_and_only_an_open_comment_hides_the_rest(typed, seen):
    assert visible(typed) == seen
