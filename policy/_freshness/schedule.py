"""A schedule for a person to review: its definition, the options of its fires, and how long a round takes."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from operator import sub
from typing import Any

from attrs import evolve, frozen
from returns.result import Result, Success

from .._config import Freshness, write_freshness
from .._refusal import Refusal, refuse
from .._wire import Versioned
from .budget import Budget
from .cron import Cron
from .options import Spelling, budget_of

NAME = "Repo Manager Bounded Freshness"
OWNER = "repo-manager"
CRON = "40 */2 * * *"
TIMEZONE = "UTC"
LIMIT = 6
MAX_SECONDS = 240

# The options of `freshness run` that hold for every fire.
_RUN_OPTIONS = (
    *("limit", "max_seconds", "check_limit", "forge_base", "forge_owner", "token_file", "mirror", "api_base"),
    *("expected_instance_label", "receipts_path", "definition_id", "definition_version"),
)
_ALWAYS_PARAMS = ("limit", "max_seconds", "check_limit", "definition_id", "definition_version")
_ELSEWHERE = "known to the scheduler"


@frozen(kw_only=True, unsafe_hash=False)
class Definition:
    id: str
    name: str
    version: str
    owner: str
    cron: Cron
    timezone: str
    params: Mapping[str, object]

    @property
    def title(self) -> str:
        return f"{self.name} ({self.id} {self.version}, owned by {self.owner})"

    def _write(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "name": self.name,
            "type": "activity-definition",
            "version": self.version,
            "enabled": False,
            "status": "proposed",
            "owner": self.owner,
            "governance": "custodian",
            "trigger": {
                "type": "cron",
                "cron_expression": self.cron.expression,
                "timezone": self.timezone,
                "misfire_policy": "skip",
            },
            "context_sources": [
                {
                    "type": "repo-manager",
                    "query": "freshness_run",
                    "operation": "repo_manager_freshness",
                    "required": True,
                    "params": {**self.params, "apply": True},
                    "bind_to": "context.freshness",
                }
            ],
        }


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
        return refuse("invalid_option", f"One round takes {fires:,} fires, which this schedule needs decades for.")
    worst = max(map(sub, islice(times, fires, None), times))
    return Success(Rotation(fleet_size, fires, worst, sla_seconds, worst < sla_seconds))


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
    words = [word for key, value in params.items() for word in _option(key.replace("_", "-"), str(value))]
    return [*words, "--", *command] if command else words


def _option(name: str, value: str) -> list[str]:
    return [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
