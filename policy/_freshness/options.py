"""From options, wherever they were given, to a fire that can run."""

from collections.abc import Callable, Mapping

from attrs import asdict, evolve
from returns.result import Result, Success

from .._config import Freshness, Node, read_freshness
from .._refusal import Refusal, refuse, shown
from .._time import parse_span
from .fire import Budget
from .receipt import Primary, Stamp

DEFINITION_ID = "repo-manager-bounded-freshness"
DEFINITION_VERSION = "0.1"
SLA = "48h"

# How an option is named to whoever gave it.
Spelling = Callable[[str], str]


def override(configured: Freshness | None, given: Mapping[str, object], spell: Spelling) -> Result[Freshness, Refusal]:
    """What is given goes before the configuration, and a given target replaces the configured one."""
    node = Node.root(given)
    options = read_freshness(node)
    if node.faults:
        return refuse("invalid_option", " ".join(f"{spell(each.path)} {each.message}." for each in node.faults))
    base = configured or Freshness()
    # A kind belongs to its address. Beside another, it would send that server a token of `gh`.
    if options.forge_base and base.forge_base not in (None, options.forge_base):
        base = evolve(base, forge=None)
    if options.mirror:
        base = evolve(base, api_base=None)
    elif options.api_base:
        base = evolve(base, mirror=None, command=None)
    return Success(evolve(base, **asdict(options, recurse=False, filter=lambda _, value: value is not None)))


def budget_of(options: Freshness, spell: Spelling) -> Result[Budget, Refusal]:
    """The fire's bounds, if the options say all that a fire needs."""
    missing = [spell(key) for key in ("limit", "max_seconds", "forge_base", "forge_owner") if not getattr(options, key)]
    if not options.mirror and not options.api_base:
        missing.append(f"either {spell('mirror')} or {spell('api_base')}")
    if missing or options.limit is None or options.max_seconds is None:
        return refuse("option_missing", f"A fire needs {', '.join(missing)}, here or in the section freshness.")
    if options.command and not options.mirror:
        return refuse("invalid_option", f"A command runs only with {spell('mirror')}; a hub does its own work.")
    if (checks := options.check_limit or options.limit) < options.limit:
        return refuse("invalid_option", f"{spell('check_limit')} must be at least {spell('limit')}.")
    return Success(Budget(options.limit, checks, options.max_seconds))


def can_list(options: Freshness) -> bool:
    """Whether the options say enough to ask for the active repositories."""
    return bool(options.forge_base and options.forge_owner and (options.mirror or options.api_base))


def stamp_of(options: Freshness, primary: Primary, runner_revision: str, new_id: str) -> Stamp:
    return Stamp(
        primary=primary,
        runner_revision=runner_revision,
        definition_id=options.definition_id or DEFINITION_ID,
        definition_version=options.definition_version or DEFINITION_VERSION,
        fire_id=options.fire_id or new_id,
    )


def sla_seconds(options: Freshness) -> float:
    return parse_span(options.sla or SLA) or 0


def scheduled_options(
    params: Mapping[str, object], *, scheduled: bool, confirm: bool
) -> Result[dict[str, object], Refusal]:
    """A definition's `params` as options. Only `apply: true` writes, and by hand only when confirmed."""
    options = dict(params)
    if type(apply := options.pop("apply", False)) is not bool:
        return refuse("invalid_option", f"apply must be true or false, not {shown(apply)}.")
    if apply and scheduled is not True and confirm is not True:
        return refuse("confirmation_required", "A manual call with apply must also pass confirm=True.")
    return Success(options if apply else options | {"dry_run": True})
