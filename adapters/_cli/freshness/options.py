"""The options that the freshness commands share, and how they join the configuration."""

from typing import Any

import click

from wipgate.policy._config import Freshness

from ...freshness._options import load_options
from ..opening import store_location
from ..options import stacked

# Which job is meant.
job_options = stacked(
    click.option("--config", metavar="FILE", multiple=True, help="Take the settings from here, not from the store."),
    click.option("--mirror", metavar="DIR", help="The target is this folder of bare repositories."),
    click.option("--api-base", metavar="URL", help="The target is this hub."),
    click.option("--expected-instance-label", metavar="LABEL", help="The label that the target must have."),
    click.option("--receipts-path", metavar="FILE", help="Else RM_FRESHNESS_RECEIPTS_PATH, else as configured."),
    click.option("--definition-id", metavar="ID", help="The job's name in its receipts."),
)


owner_option = click.option("--forge-owner", metavar="OWNER", help="The user or organization on the forge.")


def spell(key: str) -> str:
    return "the command" if key.startswith("command") else f"--{key.partition('[')[0].replace('_', '-')}"


def gather(config: tuple[str, ...] = (), **given: Any) -> Freshness:
    given = {key: value for key, value in given.items() if value is not False and value not in (None, (), [])}
    return load_options(given, config, store_location(), spell)
