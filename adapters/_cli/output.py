"""Writing to the terminal. Names and reasons come from others, so nothing is written unescaped."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import click

from wipgate.policy import to_wire

from .._messages.text import printable

T = TypeVar("T")

Cell = str | tuple[str, str]


def say(line: str = "", *, err: bool = False, style: str | None = None) -> None:
    # A closed stream is None.
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    text = printable(line).encode(encoding, "backslashreplace").decode(encoding)
    click.echo(click.style(text, bold=True) if style == "bold" else text, err=err)


def warn(line: str) -> None:
    say(f"wipgate: {line}", err=True)


def emit_json(wire: object) -> None:
    click.echo(json.dumps(wire, indent=2))


def wants_json() -> bool:
    return bool(click.get_current_context().obj["json"])


def command_stdout() -> int | None:
    """Where a command's standard output goes. Under --json, ours is the wire form's alone."""
    return sys.stderr.fileno() if wants_json() else None


def show(value: T, as_text: Callable[[T], object]) -> None:
    """Print the wire form under --json; else call `as_text`, and print the line that it returns, if any."""
    if wants_json():
        emit_json(to_wire(value))
    elif isinstance(line := as_text(value), str):
        say(line)


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A cell is text, or text and a style. It may have several lines."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 10_000
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        grid.add_column(header.upper(), overflow="fold", no_wrap=header == "reason")
    for row in rows:
        cells = [(cell, "") if isinstance(cell, str) else cell for cell in row]
        grid.add_row(*(Text("\n".join(map(printable, text.split("\n"))), style) for text, style in cells))
    with console.capture() as capture:
        console.print(grid)
    lines = "\n".join(line.rstrip() for line in capture.get().splitlines())
    click.echo(lines.encode(console.encoding, "backslashreplace").decode(console.encoding))
