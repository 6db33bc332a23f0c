from collections.abc import Sequence
from datetime import datetime

import click

from ..._errors import WipgateError
from ..._extras import require_extra
from ..._files.paths import replaceable
from ..._files.write import write_file
from ..opening import open_gate
from ..options import command, now_option
from ..output import show, wants_json, warn
from .text import show_status


@command()
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    metavar="FILE",
    help="Write it as one page instead; - is standard output.",
)
@click.option("--all", "all_tasks", is_flag=True, help="List every row, not only the first few.")
@now_option
def status(page: str | None, all_tasks: bool, now: datetime | None) -> None:
    """Show what needs a person, counts against limits, and who runs and waits."""
    if page == "-" and wants_json():
        raise click.UsageError("--html - and --json both print to standard output; give --html a file")
    found = open_gate().status(now=now, all_tasks=all_tasks)
    if page is None:
        show(found, lambda _: show_status(found, every_row=all_tasks))
        return
    from ..._web.dashboard import dashboard

    if page == "-":
        # The page declares UTF-8, whatever the locale is.
        click.echo(dashboard(found).html.encode())
        return
    if not page:
        raise click.UsageError("--html needs a file's name, or -")
    write_file(replaceable(page), dashboard(found).html, overwrite=True)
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
def serve(host: str, port: int, names: Sequence[str], refresh: int) -> None:
    """Serve the status as a page that refreshes itself, with /status.json and /metrics."""
    require_extra("web")
    from ..._web.app import application
    from ..._web.server import is_loopback, listen, own_names, run, url_of

    gate = open_gate()
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        app = application(gate.status, own_names(host, address, names), refresh)
        if not is_loopback(address):
            warn("warning: there is no login, so whoever reaches this port can read the status.")
        try:
            gate.status()
        except WipgateError as error:
            warn(f"warning: {error}")
        url = url_of(address, port)
        show({"schema_version": 1, "url": url}, lambda _: f"Serving {url}")
        run(app, listener)
