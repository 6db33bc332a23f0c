"""The section `freshness`, and how given options go over it."""

import pytest

from wipgate.policy import Config, from_wire, parse_config, to_wire
from wipgate.policy._freshness.fire import Budget
from wipgate.policy._freshness.options import (
    DEFINITION_ID,
    DEFINITION_VERSION,
    budget_of,
    can_list,
    override,
    scheduled_options,
    sla_seconds,
    stamp_of,
)
from wipgate.policy._freshness.receipt import Identity, Primary, Stamp
from wipgate.policy._refusal import Refusal

JOB = {"limit": 6, "max_seconds": 240, "forge_base": "https://forge.example", "forge_owner": "acme"}
MIRROR = JOB | {"mirror": "mirror", "command": ["make", "index"]}
HUB = JOB | {"api_base": "https://hub.example/api", "hub_paths": {"identity": "/who"}}


def flag(key):
    return f"--{key}"


def section(settings):
    return parse_config({"freshness": settings}).unwrap().freshness


@pytest.mark.parametrize("settings", [MIRROR | {"redo": ["Acme/API"], "sla": "7d", "dry_run": False}, HUB, {}])
def test_the_section_round_trips(settings):
    config = parse_config({"freshness": settings}).unwrap()
    assert from_wire(to_wire(config), Config).unwrap() == config


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("limit", each) for each in (0, True, 1.5, "6")),
        *(("max_seconds", each) for each in (0, -1, True, "9", float("nan"), float("inf"), 10**400)),
        *(("forge_base", each) for each in ("forge.example", "ftp://x", "https://me:secret@x", "https://x?secret")),
        *(("sla", each) for each in (48, "0h", "soon", "9" * 400 + "d")),
        *(("command", each) for each in ([], "make index", [1], ["a\0"])),
        *(("hub_paths", {"reconcile": each}) for each in ("/sweep", "//other/{slug}", "{slug}", "/{slug}/{other}")),
        ("hub_paths", {"identity": "/{slug}"}),
        ("hub_paths", {"sweep": "/sweep"}),
        ("forge_owner", "acme/api"),
        ("definition_version", 0.1),
        ("redo", ["api"]),
        ("mirror", ""),
        ("limmit", 6),
    ],
)
def test_a_bad_value_is_a_fault_at_its_place_that_shows_no_password(key, value):
    [fault] = map(str, parse_config({"freshness": {key: value}}).failure())
    assert fault.startswith("freshness")
    assert key in fault
    assert "secret" not in fault


def test_a_job_has_one_target():
    assert "one target" in str(parse_config({"freshness": MIRROR | HUB}).failure()[0])


def test_what_is_given_goes_first_and_a_given_target_replaces_the_configured_one():
    options = override(section(MIRROR), {"limit": 2, "api_base": "https://hub.example"}, str).unwrap()
    assert (options.limit, options.max_seconds, options.mirror, options.command) == (2, 240, None, None)
    assert override(section(HUB), {"mirror": "m"}, str).unwrap().api_base is None
    assert override(section(MIRROR), {}, str).unwrap() == section(MIRROR)
    assert override(None, HUB, str).unwrap() == section(HUB)


def test_all_bad_options_are_named_as_they_were_given():
    assert override(None, {"forge_owner": "a/b", "sla": "soon"}, flag).failure() == Refusal(
        "invalid_option",
        "--forge_owner must be a user's or an organization's name, not 'a/b'. "
        "--sla must be a span of time such as 48h, 90m or 7d, not 'soon'.",
    )


def test_a_budget_needs_a_whole_job():
    assert budget_of(section(HUB), str).unwrap() == Budget(6, 6, 240)
    assert budget_of(section(HUB | {"check_limit": 50}), str).unwrap() == Budget(6, 50, 240)
    assert budget_of(section(MIRROR), str).unwrap() == Budget(6, 6, 240)


@pytest.mark.parametrize(
    ("settings", "missing"),
    [
        ({}, "--limit, --max_seconds, --forge_base, --forge_owner, either --mirror or --api_base"),
        (JOB, "either --mirror or --api_base"),
    ],
)
def test_all_that_a_fire_lacks_is_named(settings, missing):
    message = f"A fire needs {missing}, here or in the section freshness."
    assert budget_of(section(settings), flag).failure() == Refusal("option_missing", message)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"check_limit": 5}, "--check_limit must be at least --limit."),
        ({"command": ["make"]}, "A command runs only with --mirror; a hub does its own work."),
    ],
)
def test_options_that_do_not_go_together_are_refused(wrong, message):
    assert budget_of(section(HUB | wrong), flag).failure() == Refusal("invalid_option", message)


UNCONFIRMED = Refusal("confirmation_required", "A manual call with apply must also pass confirm=True.")


@pytest.mark.parametrize(
    ("params", "scheduled", "confirm", "expected"),
    [
        ({}, True, True, {"dry_run": True}),
        ({"apply": False, "dry_run": False}, True, True, {"dry_run": True}),
        ({"apply": True, "limit": 6}, True, False, {"limit": 6}),
        ({"apply": True}, False, True, {}),
        ({"apply": True}, False, False, UNCONFIRMED),
        ({"apply": True}, "no", "no", UNCONFIRMED),
        ({"apply": "false"}, True, True, Refusal("invalid_option", "apply must be true or false, not 'false'.")),
    ],
)
def test_only_a_scheduled_or_confirmed_apply_writes(params, scheduled, confirm, expected):
    result = scheduled_options(params, scheduled=scheduled, confirm=confirm)
    assert (result.failure() if isinstance(expected, Refusal) else result.unwrap()) == expected


def test_the_sla_is_48_hours_unless_one_is_given():
    assert [sla_seconds(section(each)) for each in ({}, {"sla": "90m"})] == [48 * 3600, 90 * 60]


@pytest.mark.parametrize(
    ("settings", "lacking", "enough"),
    [
        (MIRROR, None, True),
        (HUB, None, True),
        (JOB, None, False),
        (HUB, "forge_base", False),
        (HUB, "forge_owner", False),
    ],
)
def test_listing_needs_a_forge_an_owner_and_a_target(settings, lacking, enough):
    assert can_list(section({key: value for key, value in settings.items() if key != lacking})) is enough


def test_a_stamp_takes_its_names_from_the_options_if_they_have_any():
    primary = Primary("hub:one", Identity(True, "main"))
    named = {"definition_id": "job", "definition_version": "2", "fire_id": "given"}
    unnamed = {"definition_id": DEFINITION_ID, "definition_version": DEFINITION_VERSION, "fire_id": "new"}
    for settings, names in [(named, named), ({}, unnamed)]:
        assert stamp_of(section(settings), primary, "r1", "new") == Stamp(
            primary=primary, runner_revision="r1", **names
        )
