"""Templates to one self-contained page. Its content policy allows its own style and script, by hash, and no other."""

import re
from base64 import b64encode
from contextlib import suppress
from datetime import datetime
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .._messages.budgets import money
from .._messages.text import as_sentence, duration, plural, printable

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup

NOTHING = "default-src 'none'; base-uri 'none'; form-action 'none'"
# As `moment` writes it.
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d)")
TEMPLATES = Path(__file__).with_name("templates")


class WebPage(NamedTuple):
    html: str
    policy: str


def render(name: str, *, sheet: str | None = None, refresh_seconds: int | None = None, **values: object) -> WebPage:
    """`NAME.html`, which extends `base.html`, styled by `base.css` and by `SHEET.css` or else `NAME.css`."""
    style = _asset("base.css") + _asset(f"{sheet or name}.css")
    script = None
    if refresh_seconds:
        style += _asset("act.css") + _asset("task.css")
        # The first is Idiomorph 0.8.0, unchanged. Its licence is beside it.
        script = ";\n".join(map(_asset, ["idiomorph.min.js", "act.js", "refresh.js"]))
    policy = f"{NOTHING}; img-src data:; style-src {_hash(style)}"
    if script:
        policy += f"; script-src {_hash(script)}; connect-src 'self'"
    template = _environment().get_template(f"{name}.html")
    return WebPage(template.render(values, style=style, script=script, policy=policy, refresh=refresh_seconds), policy)


@cache
def _asset(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters.update(duration=duration, sentence=as_sentence, plural=plural, thousands="{:,}".format)
    environment.filters.update(money=money, local=_local, timed=_timed, relative=_relative)
    return environment


def _local(time: datetime) -> str:
    """In this machine's zone. A served page's script puts it in the reader's."""
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def _timed(sentence: str) -> "Markup":
    """With each time in it marked as one."""
    from markupsafe import Markup

    def marked(text: str) -> str:
        with suppress(ValueError, OverflowError):
            shown = _local(datetime.fromisoformat(text))
            return Markup('<time class="clock" datetime="{}">{}</time>').format(text, shown)
        return text

    parts = _MOMENT.split(printable(sentence))
    return Markup().join(marked(part) if place % 2 else part for place, part in enumerate(parts))


def _relative(time: datetime, now: datetime) -> str:
    seconds = (time - now).total_seconds()
    return f"in {duration(seconds)}" if seconds > 0 else f"{duration(-seconds)} ago"


def _visible(value: object) -> object:
    """A control code in a name, such as one that turns the text around, is spelled out."""
    return printable(value) if type(value) is str else value
