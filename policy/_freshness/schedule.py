"""A schedule for a person to review: the options of its fires, how long a rotation takes, and what to warn of."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from operator import sub
from typing import Any

from attrs import evolve, frozen
from returns.result import Result, Success

from .._config import Freshness, write_freshness
from .._refusal import Refusal, refuse
from .._wire import Versioned
from .cron import Cron
from .definition import Definition
from .fire import Budget
from .options import DEFINITION_ID, DEFINITION_VERSION, Spelling, budget_of

NAME = "Repo Manager Bounded Freshness"
OWNER = "repo-manager"
CRON = "40 */2 * * *"
TIMEZONE = "UTC"
LIMIT = 6
MAX_SECONDS = 240

# The options of `freshness run` that hold for every fire.
_RUN_OPTIONS = (
    *("limit", "max_seconds", "check_limit", "forge_base", "forge", "forge_owner", "token_file", "mirror"),
    *("api_base", "expected_instance_label", "receipts_path", "definition_id", "definition_version"),
)
_ALWAYS_PARAMS = ("limit", "max_seconds", "check_limit", "definition_id", "definition_version")
_ELSEWHERE = "known to the scheduler"


@frozen
class Rotation:
    """`worst_seconds` is the longest that a repository waits for its next turn, if each fire does its full limit."""

    fleet_size: int
    fires: int
    worst_seconds: float
    sla_seconds: float
    under_sla: bool


@frozen(unsafe_hash=False)
class Schedule(Versioned):
    """`files` has the text of each file by its name. A definition has no `command`: its scheduler calls the library."""

    definition: Definition
    command: tuple[str, ...] | None
    files: dict[str, str]
    rotation: Rotation | None
    warnings: tuple[str, ...]


def rotation(times: Sequence[int], fleet_size: int, limit: int, sla_seconds: float) -> Result[Rotation, Refusal]:
    """`times` are the fires in order, in seconds. A turn may begin at any of them."""
    fires = -(-fleet_size // limit)
    if len(times) <= fires:
        return refuse("invalid_option", f"One rotation takes {fires:,} fires, which this schedule needs decades for.")
    worst = max(map(sub, islice(times, fires, None), times))
    return Success(Rotation(fleet_size, fires, worst, sla_seconds, worst < sla_seconds))


def with_budget(options: Freshness) -> Freshness:
    """A fire by hand has no default budget, but a schedule proposes one."""
    return evolve(options, limit=options.limit or LIMIT, max_seconds=options.max_seconds or MAX_SECONDS)


def define(
    options: Freshness, given: Collection[str], cron: Cron, timezone: str, name: str | None, owner: str | None
) -> Definition:
    return Definition(
        id=options.definition_id or DEFINITION_ID,
        name=name or NAME,
        version=options.definition_version or DEFINITION_VERSION,
        owner=owner or OWNER,
        cron=cron,
        timezone=timezone,
        params=definition_params(options, given),
    )


def check_no_token(options: Freshness, tokens: Mapping[str, str]) -> Result[None, Refusal]:
    """A schedule is printed, so its command must hold none of `tokens`, which are keyed by their variables."""
    for variable, token in tokens.items():
        if token and any(token in word for word in options.command or ()):
            return refuse("invalid_option", f"The command holds the token in {variable}. Let it read a file.")
    return Success(None)


def definition_warnings(cron: Cron) -> Iterator[str]:
    if cron.restricts_both_days:
        yield "Schedulers differ on a day of month beside a day of week. Check how yours joins them."


def command_warnings(
    options: Freshness, spell: Spelling, *, forge_variable: str | None, hub_variable: str | None, other_zone: str | None
) -> Iterator[str]:
    """The variables are those that hold a token here. `other_zone` is a crontab's, if the machine's clock differs."""
    if forge_variable and not options.token_file:
        yield f"{forge_variable} is not printed, so the fires will have no token. Give {spell('token_file')}."
    if hub_variable and options.api_base:
        yield f"{hub_variable} is not printed. Set it in the scheduler's environment."
    if other_zone:
        yield (
            f"This machine's clock is not in {other_zone}, so a cron that ignores CRON_TZ, as Debian's does, "
            "fires at other times. Give the machine's zone, or use a systemd timer."
        )


def fire_warnings(options: Freshness, found: Rotation | None, spell: Spelling) -> Iterator[str]:
    if options.dry_run:
        yield "The section freshness sets dry_run, so no fire that reads it will write anything."
    if found and not found.under_sla:
        verdict = "leaves no margin under" if found.worst_seconds == found.sla_seconds else "is longer than"
        advice = f"Raise {spell('limit')}, or fire more often."
        yield f"The rotation {verdict} the SLA of {in_hours(found.sla_seconds)}. {advice}"


def in_hours(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours:,}h" + (f" {minutes:02}m" if minutes else "")


def definition_params(options: Freshness, given: Collection[str]) -> dict[str, Any]:
    """The scheduler has a configuration of its own for the rest, but the receipts must name this definition."""
    return {key: value for key, value in run_params(options).items() if key in _ALWAYS_PARAMS or key in given}


def check_params(options: Freshness, spell: Spelling) -> Result[Budget, Refusal]:
    """As for a fire, but the scheduler may be the one to know the forge and the target."""
    mirror = None if options.api_base else _ELSEWHERE
    return budget_of(evolve(options, forge_base=_ELSEWHERE, forge_owner=_ELSEWHERE, mirror=mirror), spell)


def run_params(options: Freshness) -> dict[str, Any]:
    written = write_freshness(options)
    params = {key: written[key] for key in (*_RUN_OPTIONS, "command") if key in written}
    if (seconds := options.max_seconds) and seconds == int(seconds):
        params["max_seconds"] = int(seconds)
    return params


def run_arguments(options: Freshness) -> list[str]:
    params = run_params(options)
    command = params.pop("command", None)
    words = []
    for key, value in params.items():
        flag = f"--{key.replace('_', '-')}"
        words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return [*words, "--", *command] if command else words
