"""The command that prints the freshness runner's schedule."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click
from attrs import evolve

from wipgate.policy import to_wire
from wipgate.policy._config import Freshness
from wipgate.policy._freshness import DEFINITION_ID, DEFINITION_VERSION, budget_of, sla_seconds
from wipgate.policy._names import label_problem

from ..._errors import InputError, accepted
from ..._files.paths import absolute
from ..._messages.text import plural
from ..._store.location import STORE_VARIABLE
from ..._system.child import HUB_TOKEN_VARIABLE, TOKEN_VARIABLE, TOKEN_VARIABLES
from ..opening import store_location
from ..options import command, forge_options, now_option
from ..output import show, warn
from .options import gather, job_options, owner_option, spell

if TYPE_CHECKING:
    from wipgate.policy._freshness import Rotation, Schedule

FLEET_SIZE_MAX = 1_000_000


def _label(text: str) -> str:
    if problem := label_problem(text):
        raise click.BadParameter(problem)
    return text


@command(runs=True)
@click.option(
    "--format", "form", type=click.Choice(["activity", "crontab", "systemd"]), default="activity", help="What to print."
)
@click.option("--cron", "expression", metavar="EXPRESSION", help="When it fires; '40 */2 * * *' by default.")
@click.option("--timezone", metavar="ZONE", help="The zone of those times; UTC by default.")
@click.option("--name", type=_label, metavar="NAME", help="The definition's title.")
@click.option("--owner", type=_label, metavar="OWNER", help="Who answers for the definition.")
@click.option("--definition-version", metavar="VERSION", help="0.1 by default.")
@click.option("--limit", type=int, metavar="N", help="Repositories a fire; 6 by default.")
@click.option("--max-seconds", type=float, metavar="SECONDS", help="A fire's budget; 240 by default.")
@click.option("--check-limit", type=int, metavar="M", help="Heads that a fire may read.")
@click.option("--fleet-size", type=click.IntRange(1, FLEET_SIZE_MAX), metavar="N", help="State the worst rotation.")
@click.option("--sla", metavar="SPAN", help="Warn unless the rotation is shorter; 48h by default.")
@forge_options
@owner_option
@job_options
@now_option
def definition(
    form: str,
    expression: str | None,
    timezone: str | None,
    name: str | None,
    owner: str | None,
    fleet_size: int | None,
    now: datetime | None,
    **given: Any,
) -> None:
    """Print a schedule for review. It is disabled, and nothing is installed.

    A crontab line or a systemd timer holds a whole `freshness run`, so it needs the forge and the target.
    """
    from wipgate.policy._freshness import crontab, read_cron, systemd
    from wipgate.policy._freshness import schedule as rules

    from ...freshness._fire_times import fire_times, is_local, read_zone, require_a_day

    now, chosen = now or datetime.now(UTC), _anchored(gather(**given))
    limit, seconds = chosen.limit or rules.LIMIT, chosen.max_seconds or rules.MAX_SECONDS
    id, version = chosen.definition_id or DEFINITION_ID, chosen.definition_version or DEFINITION_VERSION
    options = evolve(chosen, limit=limit, max_seconds=seconds)
    cron = accepted(read_cron(rules.CRON if expression is None else expression))
    zone = read_zone(rules.TIMEZONE if timezone is None else timezone)
    require_a_day(cron, now)
    _refuse_tokens(options)
    found = rules.Definition(
        id=id,
        name=name or rules.NAME,
        version=version,
        owner=owner or rules.OWNER,
        cron=cron,
        timezone=zone.key,
        params=rules.definition_params(options, [key for key, value in given.items() if value]),
    )

    words, warnings = None, []
    if form == "activity":
        import yaml

        accepted(rules.check_params(options, spell))
        files = {"definition.yaml": yaml.safe_dump(to_wire(found), sort_keys=False, allow_unicode=True)}
        if cron.restricts_both_days:
            warnings.append("Schedulers differ on a day of month beside a day of week. Check how yours joins them.")
    else:
        accepted(budget_of(options, spell))
        arguments = rules.run_arguments(evolve(options, definition_id=id, definition_version=version))
        words = (_program(), "freshness", "run", *_source(given["config"], options), *arguments)
        files = accepted(crontab(found, words) if form == "crontab" else systemd(found, words, seconds))
        warnings += _missing_tokens(options)
        if form == "crontab" and not is_local(zone, now):
            warnings.append(
                f"This machine's clock is not in {zone.key}, so a cron that ignores CRON_TZ, as Debian's does, "
                "fires at other times. Give the machine's zone, or use --format systemd."
            )
    if options.dry_run:
        warnings.append("The section freshness sets dry_run, so no fire that reads it will write anything.")
    rotation = None
    if fleet_size:
        rotation = accepted(rules.rotation(fire_times(cron, zone, now), fleet_size, limit, sla_seconds(options)))
        if not rotation.under_sla:
            warnings.append(_too_slow(rotation))
    show(rules.Schedule(found, words, files, rotation, tuple(warnings)), _show_schedule)


def _show_schedule(schedule: "Schedule") -> None:
    click.echo("\n".join(schedule.files.values()).encode(), nl=False)
    if found := schedule.rotation:
        warn(
            f"A round of {found.fleet_size:,} takes {plural(found.fires, 'fire')}: up to {_hours(found.worst_seconds)}."
        )
    for warning in schedule.warnings:
        warn(f"Warning: {warning}")


def _too_slow(found: "Rotation") -> str:
    verdict = "leaves no margin under" if found.worst_seconds == found.sla_seconds else "is longer than"
    return f"The rotation {verdict} the SLA of {_hours(found.sla_seconds)}. Raise --limit, or fire more often."


def _hours(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours:,}h" + (f" {minutes:02}m" if minutes else "")


def _anchored(options: Freshness) -> Freshness:
    """A scheduler starts in another folder, and with another PATH."""
    command = options.command
    if command:
        program = command[0] if os.sep in command[0] else shutil.which(command[0])
        command = (absolute(program) if program else command[0], *command[1:])
    mirror, token_file = (path and absolute(path) for path in (options.mirror, options.token_file))
    return evolve(options, mirror=mirror, token_file=token_file, command=command)


def _program() -> str:
    beside = os.path.join(sysconfig.get_path("scripts"), "wipgate")
    return absolute(shutil.which(beside) or shutil.which("wipgate") or sys.argv[0])


def _source(configs: tuple[str, ...], options: Freshness) -> list[str]:
    """Where a fire finds what has no option. A store's URL may hold a password, so it is never printed."""
    store = store_location() or os.environ.get(STORE_VARIABLE)
    if configs and all(os.path.isfile(absolute(file)) for file in configs):
        return [word for file in configs for word in ("--config", absolute(file))]
    if not configs and store and "://" not in store:
        return ["--store", absolute(store)]
    if options.hub_paths and options.api_base and (configs or store):
        raise InputError("option_missing", "hub_paths has no option, so the command needs --config with a file.")
    return []


def _refuse_tokens(options: Freshness) -> None:
    for variable in TOKEN_VARIABLES:
        if (token := os.environ.get(variable, "").strip()) and any(token in word for word in options.command or ()):
            raise InputError("invalid_option", f"The command holds the token in {variable}. Let it read a file.")


def _missing_tokens(options: Freshness) -> Iterator[str]:
    if os.environ.get(TOKEN_VARIABLE) and not options.token_file:
        yield f"{TOKEN_VARIABLE} is not printed, so the fires will have no token. Give --token-file."
    if os.environ.get(HUB_TOKEN_VARIABLE) and options.api_base:
        yield f"{HUB_TOKEN_VARIABLE} is not printed. Set it in the scheduler's environment."
