"""An issue's text as the person saw it who labelled it."""

import re
import unicodedata
from collections.abc import Iterator

from .._sync import plain

# In one paragraph. Each that is never closed costs a search to its end, so with more, it hides all up to there.
OPENERS_MAX = 100
_OPENER = re.compile(r"<[!?]|!\[")
_TOO_DEEP = "[Text that is nested too deeply was cut.]\n"

# Scripts and emoji need these, and they spell nothing.
_JOINERS = "\u200c\u200d"
_BLANKS = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0000-\U000e0fff]")

_COMMENT = r"<!--(?:-?>|.*?(?:-->{0}))|<(?:\?|![a-z\[])[^>]*+(?:>{0})"
_TAG = r"""<(?P<tag>/?[a-z][a-z0-9-]*+)(?P<attributes>[\s/](?:"[^"]*+"|'[^']*+'|[^<>])*+)>"""
# In a block of HTML, what is never closed hides all the rest, and a backtick is no code.
_IN_HTML = re.compile(rf"(?P<gone>{_COMMENT.format('|$')})|{_TAG}", re.DOTALL | re.IGNORECASE)
_CODE = r"(?P<code>\\.|(?P<ticks>`++)(?:.*?(?<!`)(?P=ticks)(?!`))?)"
# Its address and its title each end where another link begins, so no text is searched twice.
_LINK = r"""(?P<link>\]\(\s*+(?:(?!\]\()[^\s)])*+)\s++(?:"[^"]*+"|'[^']*+'|\((?:\\.|[^()])*+\))\s*+(?=\))"""
# The words behind an image may have brackets. If those nest or stay open, all goes up to the last address.
_IMAGE = r"(?P<image>!\[)(?:\\.|`[^`]*+`|[^\[\]]|\[(?:\\.|[^\[\]])*+\])*+"
_IN_PROSE, _IN_CROWDED_PROSE = (
    re.compile(
        rf"{_CODE}|(?P<gone>{_COMMENT.format(or_end)})|{_TAG}|{_IMAGE}(?:\[.*)?{address}|{_LINK}",
        re.DOTALL | re.IGNORECASE,
    )
    for or_end, address in [("", r"(?=\][(\[])"), ("|$", "")]
)
_ADDRESS = re.compile(r"""\s(?:href|src)=(?:"[^"\s]*"|'[^'\s]*')""", re.IGNORECASE)
_LANGUAGE = re.compile(r"((?:`{3,}|~{3,})\s*?\S*).*")


def brief_of(title: str, body: str) -> str:
    """A title is no Markdown, so all its letters are shown."""
    return f"{' '.join(_printed(title).split())}\n\n{visible(body)}".strip()


def visible(markdown: str) -> str:
    """Without HTML comments and attributes, the words behind images and links, and letters that take no room."""
    # Taking out such a letter may make or break a block, so the blocks are found first.
    return _printed("".join(_blocks(re.sub(r"\r\n?", "\n", markdown)))).strip()


def _blocks(markdown: str) -> Iterator[str]:
    from markdown_it import MarkdownIt

    lines, done = re.findall(r".*\n|.+", markdown), 0
    parser = MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline")
    leaves = [each for each in parser.parse(markdown) if each.map and not each.nesting]
    prose = "\n".join(each.content for each in leaves if each.type == "inline").casefold()
    labels = set(re.findall(r"\[([^\[\]]*+)\]", prose))
    for leaf in leaves:
        start, end = leaf.map or (0, 0)
        yield _between(lines[done:start])
        text, done = "".join(lines[start:end]), end
        if leaf.type == "definition":
            label = leaf.meta["label"]
            yield f"[{label}]: {leaf.meta['url']}\n" if label.casefold() in labels else ""
        elif leaf.type == "fence":
            yield _LANGUAGE.sub(r"\1", text, count=1)
        elif leaf.type == "code_block":
            yield text
        elif leaf.type == "html_block":
            yield _IN_HTML.sub(_shown, text)
            # A comment that such a block leaves open runs on through the blocks that follow.
            if "<!--" in text and "-->" not in text[text.rfind("<!--") + 2 :]:
                return
        else:
            yield (_IN_PROSE if len(_OPENER.findall(text)) <= OPENERS_MAX else _IN_CROWDED_PROSE).sub(_shown, text)
    if (rest := _between(lines[done:])) is _TOO_DEEP:
        yield rest


def _between(lines: list[str]) -> str:
    """Blank lines and the marks of quotes and lists. Any more lies past the 20 levels that the parser reads."""
    return text if re.fullmatch(r"[\s>*+.)0-9-]*+", text := "".join(lines)) else _TOO_DEEP


def _shown(found: re.Match[str]) -> str:
    parts = found.groupdict()
    if parts["tag"]:
        return f"<{parts['tag']}{''.join(_ADDRESS.findall(parts['attributes']))}>"
    return parts.get("code") or parts.get("image") or parts.get("link") or ""


def _printed(text: str) -> str:
    letters = _BLANKS.sub("", plain(text, ()))
    return "".join(each for each in letters if each in _JOINERS or unicodedata.category(each) != "Cf")
