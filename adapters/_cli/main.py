"""The `wipgate` command: the one place where errors become exit statuses."""

import os
import re
import sys
import warnings
from collections.abc import Sequence

import click

from .._errors import InputError, MustWait, NothingToStart, WipgateError
from .._messages.text import printable
from . import exits
from .commands import Commands
from .output import emit_json, warn

_ERROR_EXITS = {InputError: exits.BAD_INPUT, MustWait: exits.MUST_WAIT, NothingToStart: exits.NOTHING_TO_START}
_CODE_EXITS = {
    "command_not_found": exits.NOT_FOUND,
    "command_not_executable": exits.NOT_EXECUTABLE,
    "target_not_primary": exits.NOT_PRIMARY,
    "target_unreachable": exits.UNREACHABLE,
}

# The library's errors name no flag, so the command line adds the one that helps.
_HINTS = {
    "already_closed": "admit --again",
    "file_exists": "--force to overwrite",
    "history_empty": "--store, --git, --forge-base or --foreman-state to name the source",
    "inputs_differ": "--again",
    "issue_label_needed": "--issues",
    "issue_repositories_needed": "--repo",
    "kind_needed": "--kind beside --agent",
    "job_out": "report --lost",
    "job_running": "cancel",
    "job_unattended": "report --lost",
    "not_configured": "--store to name another",
    "repository_mismatch": "admit --again --repo",
    "repository_required": "--repo",
    "section_removed": "--allow-removal",
    "task_complete": "admit --again",
    "unknown_task": "--repo with start or admit",
    "wrong_caller": "admit --again --executor",
}


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--store", metavar="LOCATION", help="The store, for whichever command follows.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for whichever command follows.")
@click.version_option(package_name="wipgate", message="wipgate %(version)s")
def wipgate(store: str | None, as_json: bool) -> None:
    """Decide which work may start now, run it, and say why the rest waits.

    Exit status: 0 done or allowed, 75 must wait, 1 failed, 2 bad usage or input, 3 nothing to start.
    """


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    # A usage error comes before the options are parsed, and must be JSON too.
    call = {"json": "--json" in ours}
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: warn(f"warning: {message}")
        try:
            status = wipgate.main(arguments, prog_name="wipgate", standalone_mode=False, obj=call)
        except click.exceptions.NoArgsIsHelpError as error:
            if call["json"]:
                message = f"Missing command. See {error.ctx.command_path} --help."
                return _fail("bad_usage", message, exits.BAD_INPUT, as_json=True)
            click.echo(error.format_message(), err=True)
            return exits.BAD_INPUT
        except click.UsageError as error:
            hint = f" See {error.ctx.command_path} --help." if error.ctx else ""
            message = f"{error.format_message().rstrip('.')}.{hint}".replace("?.", "?")
            return _fail("bad_usage", message, exits.BAD_INPUT, call["json"])
        except WipgateError as error:
            status = _CODE_EXITS.get(error.code) or _ERROR_EXITS.get(type(error), exits.FAILED)
            hint = f" Use {_HINTS[error.code]}." if error.code in _HINTS else ""
            return _fail(error.code, f"{error}{hint}", status, call["json"])
        except click.Abort:
            return exits.INTERRUPTED
        except OSError as error:
            return _fail("system_error", f"The system refused: {error}.", exits.FAILED, call["json"])
    return int(status or exits.DONE)


def _fail(code: str, message: str, status: int, as_json: bool) -> int:
    # A store's URL may have been given where a task or a file belongs, and a message may have cut it short.
    message = re.sub(r"(?i)(://[^\s:/@]*:)\S+(?=@|\.\.\.)|(password=)[^\s&]+", r"\1\2***", message)
    try:
        if as_json:
            emit_json({"error": {"code": code, "message": message}})
            return status
    except OSError:
        # Python would try to flush standard output once more at exit, with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    click.echo("wipgate: " + "\n".join(map(printable, message.split("\n"))), err=True)
    return status
