"""What the manual shows: the code in its pages, and the examples that they link to."""

import re
from functools import cache

from support import ROOT

# These pages are about wipgate's own code, or name what is gone.
NOT_FOR_PROGRAMS = {"architecture", "changelog", "compatibility", "contributing", "performance"}


@cache
def code():
    pages = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if page.stem not in NOT_FOR_PROGRAMS]
    quoted = [each for page in pages for each in re.findall(r"(?s)```.*?```|`[^`]*`", page.read_text())]
    examples = [re.sub(r'(?s)""".*?"""|#[^\n]*', "", file.read_text()) for file in ROOT.glob("examples/*.py")]
    return "\n".join(quoted + examples)


def words():
    return set(re.findall(r"\w+", code()))


def calls(name):
    return bool(re.search(rf"\b{name}\(", code()))
