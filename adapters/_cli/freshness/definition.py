"""The command that prints the freshness runner's schedule."""

import os
import shutil
import sys
import sysconfig
from datetime import UTC, datetime
from typing import Any

import click
from attrs import evolve

from wipgate.policy import _freshness as rules
from wipgate.policy import to_wire
from wipgate.policy._config import Freshness
from wipgate.policy._names import label_problem

from ..._errors import InputError, accepted
from ..._files.paths import absolute
from ..._messages.text import plural
from ..._store.location import STORE_VARIABLE
from ..._system.child import GH_VARIABLES, HUB_TOKEN_VARIABLE, TOKEN_VARIABLE, TOKEN_VARIABLES
from ..opening import store_location
from ..options import command, forge_options, now_option
from ..output import show, warn
from .commands import gather, job_options, owner_option, spell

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
@click.option("--owner", type=_label, metavar="OWNER", help="Who is responsible for the job.")
@click.option("--definition-version", metavar="VERSION", help="The job's version; 0.1 by default.")
@click.option("--limit", type=int, metavar="N", help="Repositories per fire; 6 by default.")
@click.option("--max-seconds", type=float, metavar="SECONDS", help="Time per fire; 240 by default.")
@click.option("--check-limit", type=int, metavar="M", help="Repositories that a fire checks for new commits.")
@click.option(
    "--fleet-size",
    type=click.IntRange(1, FLEET_SIZE_MAX),
    metavar="N",
    help="Say how long this many repositories take.",
)
@click.option("--sla", metavar="SPAN", help="Warn unless that takes less than this; 48h by default.")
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
    from ..._forge.kinds import address
    from ...freshness._fire_times import fire_times, is_local, read_zone, require_a_day

    now, options = now or datetime.now(UTC), rules.with_budget(_anchored(gather(**given)))
    cron = accepted(rules.read_cron(rules.CRON if expression is None else expression))
    zone = read_zone(rules.TIMEZONE if timezone is None else timezone)
    require_a_day(cron, now)
    secrets = TOKEN_VARIABLES + GH_VARIABLES
    accepted(rules.check_no_token(options, {each: os.environ.get(each, "").strip() for each in secrets}))
    found = rules.define(options, [key for key, value in given.items() if value], cron, zone.key, name, owner)

    if form == "activity":
        import yaml

        budget, words = accepted(rules.check_params(options, spell)), None
        files = {"definition.yaml": yaml.safe_dump(to_wire(found), sort_keys=False, allow_unicode=True)}
        warnings = rules.definition_warnings(cron)
    else:
        budget = accepted(rules.budget_of(options, spell))
        arguments = rules.run_arguments(evolve(options, definition_id=found.id, definition_version=found.version))
        words = (_program(), "freshness", "run", *_source(given["config"], options), *arguments)
        is_cron = form == "crontab"
        files = accepted(rules.crontab(found, words) if is_cron else rules.systemd(found, words, budget.max_seconds))
        borrowed = address(str(options.forge_base), options.forge).gh_variables
        forge, hub = _first_set(TOKEN_VARIABLE, *borrowed), _first_set(HUB_TOKEN_VARIABLE)
        other_zone = zone.key if is_cron and not is_local(zone, now) else None
        warnings = rules.command_warnings(options, spell, forge_variable=forge, hub_variable=hub, other_zone=other_zone)
    rotation = None
    if fleet_size:
        times = fire_times(cron, zone, now)
        rotation = accepted(rules.rotation(times, fleet_size, budget.limit, rules.sla_seconds(options)))
    all_warnings = (*warnings, *rules.fire_warnings(options, rotation, spell))
    show(rules.Schedule(found, words, files, rotation, all_warnings), _show_schedule)


def _show_schedule(schedule: rules.Schedule) -> None:
    click.echo("\n".join(schedule.files.values()).encode(), nl=False)
    if found := schedule.rotation:
        worst = rules.in_hours(found.worst_seconds)
        warn(f"A rotation of {found.fleet_size:,} takes {plural(found.fires, 'fire')}: up to {worst}.")
    for warning in schedule.warnings:
        warn(f"Warning: {warning}")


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


def _first_set(*variables: str) -> str | None:
    return next(filter(os.environ.get, variables), None)


def _source(configs: tuple[str, ...], options: Freshness) -> list[str]:
    """Where a fire finds what has no option. A store's URL may hold a password, so it is never printed."""
    store = store_location() or os.environ.get(STORE_VARIABLE)
    if configs and all(os.path.isfile(absolute(file)) for file in configs):
        return [word for file in configs for word in ("--config", absolute(file))]
    if not configs and store and "://" not in store:
        return ["--store", absolute(store)]
    if options.hub_paths and options.api_base and (configs or store):
        raise InputError("option_missing", "hub_paths can only be set in a file. Name that file with --config.")
    return []
