"""The options that several commands take."""

import math
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, TypeVar

import click

from wipgate.policy._config import FORGES
from wipgate.policy._time import parse_instant, parse_span

from .._files.text import prose_from, read_prose
from .opening import keep_location
from .output import wants_json, warn

F = TypeVar("F", bound=Callable[..., Any])


class Decorator(Protocol):
    def __call__(self, function: F, /) -> F: ...


class Command(click.Command):
    """Has --json and, unless `store` is false, --store. With `runs`, all after `--` is its parameter `command`."""

    def __init__(self, *args: Any, runs: bool = False, store: bool = True, always_json: bool = False, **kwargs: Any):
        super().__init__(*args, **kwargs)
        self.runs, self.always_json = runs, always_json
        if store:
            words = "The store; else WIPGATE_STORE, else your state folder."
            self.params.append(
                click.Option(["--store"], metavar="LOCATION", help=words, expose_value=False, callback=keep_location)
            )
        self.params.append(click.Option(["--json"], is_flag=True, help="Print JSON.", expose_value=False))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self.always_json and ctx.obj is not None:
            ctx.obj["json"] = True
        if not self.runs:
            return super().parse_args(ctx, args)
        split = args.index("--") if "--" in args else len(args)
        # No program's name starts with a dash, so that is a task's, and the command comes after a second --.
        if args[split + 1 :] and args[split + 1].startswith("-"):
            split = args.index("--", split + 2) if "--" in args[split + 2 :] else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = args[split + 1 :]
        if split < len(args) and not ctx.params["command"] and not ctx.resilient_parsing:
            ctx.fail("No command follows --.")
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return super().collect_usage_pieces(ctx) + (["[-- COMMAND...]"] if self.runs else [])


def command(name: str | None = None, **settings: bool) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(name, cls=Command, **settings)


def instant(text: str) -> datetime:
    if (time := parse_instant(text)) is None:
        raise click.BadParameter(f"{text!r} is no ISO-8601 time with an offset, such as 2027-01-05T18:00:00+01:00")
    return time


def span(text: str) -> timedelta:
    if (length := parse_span(text)) is None:
        raise click.BadParameter(f"{text!r} is no span of time, such as 90s, 30m, 2h or 7d")
    return timedelta(seconds=length)


def instant_or_span(text: str) -> datetime | timedelta:
    return instant(text) if parse_span(text) is None and ":" in text else span(text)


def ending(length: timedelta | None, time: datetime | None) -> datetime | timedelta | None:
    """What `ending_options` were given."""
    if length is not None and time is not None:
        raise click.UsageError("Give either --for or --until")
    return time if length is None else length


def _warn_of_the_past(_: click.Context, __: click.Parameter, now: datetime | None) -> datetime | None:
    if now is not None and now < datetime.now(UTC) - timedelta(minutes=1) and not wants_json():
        warn("--now judges today's records as of that time. For what happened then, see wipgate log.")
    return now


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise click.BadParameter(f"{text!r} is no number of seconds")
    return value


def time_limit(text: str) -> float:
    if not (value := seconds(text)):
        raise click.BadParameter("0 would end every command at once. For no limit, leave the option out")
    return value


def read_input(file: str, bytes_max: int) -> str:
    """A file's text, or with - that of standard input."""
    return prose_from(sys.stdin.buffer, "Standard input", bytes_max) if file == "-" else read_prose(file, bytes_max)


def pull_request(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdigit() else text


def stacked(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""

    def decorate(function: F) -> F:
        for each in reversed(decorators):
            function = each(function)
        return function

    return decorate


bases_option = click.option(
    "--base", "bases", multiple=True, metavar="BRANCH", help="A merge into it has landed, as into the default branch."
)
issues_options = stacked(
    click.option("--issues", metavar="LABEL", help="Admit each --repo's open issues that a writer has so labelled."),
    click.option("--issues-profile", metavar="PROFILE", help="The profile of their tasks, such as reviewed."),
)
forge_address_options = stacked(
    click.option("--forge-base", metavar="URL", help="The forge's web address, such as https://github.com."),
    click.option(
        "--forge", type=click.Choice(FORGES), help="Its kind; gitea, which is Forgejo too, unless at github.com."
    ),
)
_token_option = click.option(
    "--token-file", metavar="FILE", help="Its token; else WIPGATE_FORGE_TOKEN, or on GitHub that of gh."
)
forge_options = stacked(forge_address_options, _token_option)
any_forge_options = stacked(
    click.option("--forge-base", metavar="URL", help="The forge's web address; for plain git, a folder or an address."),
    click.option(
        "--forge",
        type=click.Choice([*FORGES, "git"]),
        help="Its kind; gitea, which is Forgejo too, unless at github.com. git needs no API.",
    ),
    _token_option,
)
link_options = stacked(
    click.option("--branch", help="The head branch of its pull request, for sync to follow."),
    click.option("--pull-request", type=int, metavar="N", help="The number of its pull request, for sync to follow."),
)
ending_options = stacked(
    click.option("--for", "length", type=span, metavar="SPAN", help="It ends after this long: 90s, 30m, 2h or 7d."),
    click.option("--until", type=instant, metavar="TIME", help="It ends at this time, with its offset."),
)
waiting_options = stacked(
    click.option("--wait", is_flag=True, help="Block until a job can be reserved."),
    click.option("--timeout", type=seconds, metavar="SECONDS", help="Wait at most this long."),
)
max_seconds_option = click.option(
    "--max-seconds",
    type=time_limit,
    metavar="SECONDS",
    help="End a job's COMMAND after this long; with none, it is overdue then.",
)
max_silence_option = click.option(
    "--max-silence", type=time_limit, metavar="SECONDS", help="End a job's COMMAND when it prints nothing for so long."
)
generation_option = click.option("--generation", type=int, metavar="N", help="The generation that you expect.")
task_argument = click.argument("task")
repository_option = click.option("--repo", "repository", metavar="OWNER/NAME", help="The task's repository.")
fix_round_option = click.option(
    "--fix-round", type=int, default=0, metavar="N", help="The round that the job belongs to; 0 is the first."
)
now_option = click.option(
    "--now",
    type=instant,
    metavar="TIME",
    callback=_warn_of_the_past,
    help="Judge today's records as of this time, with its offset.",
)
