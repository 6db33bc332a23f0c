from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import click

from ..._errors import WipgateError
from ..._extras import require_extra
from ..._files.paths import replaceable
from ..._files.write import write_file
from ..._gate.gate import Gate
from ..._gate.status import read_status
from ..._gate.story import read_last_words
from ..opening import open_named_store, store_to_name
from ..options import command, forge_address_options, instant_or_span, now_option
from ..output import say, show, wants_json, warn
from .story import pasteable
from .text import ROWS_SHOWN, show_status


@command()
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    metavar="FILE",
    help="Write it as one page instead; - is standard output.",
)
@click.option("--all", "all_tasks", is_flag=True, help="List every row, not only the first few.")
@click.option("--since", type=instant_or_span, metavar="TIME|SPAN", help="Add the story since a time, or of 12h.")
@now_option
def status(page: str | None, all_tasks: bool, since: datetime | timedelta | None, now: datetime | None) -> None:
    """Show what needs a person, counts against limits, and who runs and waits."""
    if page == "-" and wants_json():
        raise click.UsageError("--html - and --json both print to standard output; give --html a file")
    if page is not None and since is not None:
        raise click.UsageError("--since is for text and --json; the page has the last day and week")
    store = open_named_store()
    is_brief = page is None and not all_tasks and not wants_json()
    found = read_status(store, now, all_tasks=all_tasks, holders_max=ROWS_SHOWN if is_brief else None, since=since)
    if page is None:
        last_words = partial(read_last_words, store)
        show(found, lambda _: show_status(found, store_to_name(store), last_words, every_row=all_tasks))
        return
    if not page:
        raise click.UsageError("--html needs a file's name, or -")
    from ..._web.dashboard import Dashboard

    named = store_to_name(store)
    html = Dashboard(partial(pasteable, store, named, now=now), named).overview(found, every_row=all_tasks).html
    if page == "-":
        # The page declares UTF-8, whatever the locale is.
        click.echo(html.encode())
        return
    write_file(replaceable(page), html, overwrite=True)
    show(found, lambda _: f"Wrote {page}.")


@command()
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8470, show_default=True, metavar="N", help="0 takes a free one."
)
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="Answer to this name too. May be repeated.")
@click.option(
    "--refresh",
    type=click.IntRange(1, 3600),
    default=5,
    show_default=True,
    metavar="SECONDS",
    help="How often the page reloads.",
)
@forge_address_options
def serve(host: str, port: int, names: Sequence[str], refresh: int, forge_base: str | None, forge: str | None) -> None:
    """Serve the dashboard: the status, each task and the log, with buttons, JSON and metrics."""
    if forge and forge_base is None:
        raise click.UsageError("--forge goes with --forge-base")
    require_extra("web")
    from ..._web.access import link_with, new_key
    from ..._web.app import application
    from ..._web.dashboard import Dashboard
    from ..._web.links import Links
    from ..._web.server import is_loopback, listen, own_names, run, url_of

    links = Links(served=True)
    if forge_base is not None:
        from ..._forge import kinds

        found = kinds.address(forge_base, forge)
        links = Links(served=True, forge=found.web, forge_kind=found.kind)
    store = open_named_store()
    store.actor.through = "dashboard"
    named, key = store_to_name(store), new_key()
    board = Dashboard(partial(pasteable, store, named), named, links, refresh)
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        app = application(store, board, own_names(host, address, names), key)
        if not is_loopback(address):
            warn(
                "warning: whoever reaches this port can read the status, the briefs and the log. "
                "There is no TLS, so whoever sees its traffic can take the key."
            )
        try:
            Gate(store).status()
        except WipgateError as error:
            warn(f"warning: {error}")
        url = url_of(address, port)
        link = link_with(url, key)
        lines = [f"Serving {url}", f"To act, and to read agents' output, open {link}"]
        show({"schema_version": 1, "url": url, "url_with_key": link}, lambda _: list(map(say, lines)))
        run(app, listener)
