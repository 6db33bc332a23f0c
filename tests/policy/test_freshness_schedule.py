"""Cron expressions, and a schedule as a definition, a crontab entry and systemd units."""

import pytest
from attrs import evolve

from wipgate.policy import to_wire
from wipgate.policy._config.freshness import Freshness
from wipgate.policy._freshness.cron import Cron, on_calendar, read_cron
from wipgate.policy._freshness.definition import Definition, crontab, systemd
from wipgate.policy._freshness.schedule import (
    DEFINITION_VERSION,
    Rotation,
    Schedule,
    check_no_token,
    check_params,
    command_warnings,
    define,
    definition_params,
    definition_warnings,
    fire_warnings,
    in_hours,
    rotation,
    run_arguments,
    run_params,
)
from wipgate.policy._refusal import Refusal

HOUR = 3600


def cron(expression):
    return read_cron(expression).unwrap()


def definition(expression="40 */2 * * *", **changed):
    plain = Definition(
        id="fresh", name="Fresh", version="0.1", owner="ops", cron=cron(expression), timezone="UTC", params={"limit": 6}
    )
    return evolve(plain, **changed)


def test_an_expression_is_read_field_by_field_and_kept_with_single_spaces():
    assert cron(" 40,5\t*/8  1-3 jan,JUL-11/2 Fri-7 ") == Cron(
        "40,5 */8 1-3 jan,JUL-11/2 Fri-7", (5, 40), (0, 8, 16), (1, 2, 3), (1, 7, 9, 11), (0, 5, 6), either_day=True
    )


def test_a_star_is_every_value_of_its_field():
    every = (tuple(each) for each in (range(60), range(24), range(1, 32), range(1, 13), range(7)))
    assert cron("* * * * *") == Cron("* * * * *", *every, either_day=False)


@pytest.mark.parametrize("expression", ["", "@daily", "* * * *", "0 * * * * *"])
def test_an_expression_has_five_fields(expression):
    fields = "minute, hour, day of month, month, day of week"
    message = f"A cron expression has five fields ({fields}); {expression!r} has not."
    assert read_cron(expression).failure() == Refusal("invalid_cron", message)


@pytest.mark.parametrize(
    ("place", "title", "low", "high", "texts"),
    [
        (0, "minute", 0, 59, ["60", "5-60", "9-3", "*/0", "5/2", "1,", "-1", "x", "x-5", "Jan"]),
        (1, "hour", 0, 23, ["24", "?"]),
        (2, "day of month", 1, 31, ["0", "0-5", "32", "L"]),
        (3, "month", 1, 12, ["13", "Mon", "January"]),
        (4, "day of week", 0, 7, ["8", "Sat-Mon", "5#2"]),
    ],
)
def test_what_crons_do_not_agree_on_is_refused_with_its_field(place, title, low, high, texts):
    for text in texts:
        assert read_cron("* " * place + text + " *" * (4 - place)).failure() == Refusal(
            "invalid_cron",
            f"The {title} {text!r} must be *, */STEP, N, N-M, N-M/STEP or a list of these, "
            f"rising from {low} to at most {high}.",
        )


@pytest.mark.parametrize(
    ("expression", "restricts_both_days", "calendars"),
    [
        ("* * * * *", False, ["*-*-* *:*:00"]),
        ("5,40 */8 1 Mar *", False, ["*-03-01 00,08,16:05,40:00"]),
        ("0 9 * * 1,7", False, ["Sun,Mon *-*-* 09:00:00"]),
        ("0 9 13 * Fri", True, ["*-*-13 09:00:00", "Fri *-*-* 09:00:00"]),
        ("0 9 */15 * Fri", True, ["Fri *-*-01,16,31 09:00:00"]),
        ("0 9 13 * */3", True, ["Sun,Wed,Sat *-*-13 09:00:00"]),
        ("0 9 1-31 * 0-6", True, ["*-*-* 09:00:00"]),
    ],
)
def test_systemd_gets_the_same_times_and_either_day_takes_two_calendars(expression, restricts_both_days, calendars):
    assert on_calendar(cron(expression), "Europe/Berlin") == [f"{each} Europe/Berlin" for each in calendars]
    assert cron(expression).restricts_both_days is restricts_both_days


def test_a_schedule_on_the_wire_has_a_disabled_definition():
    schedule = Schedule(definition(), None, {"a": "text"}, Rotation(141, 24, 9, 10, True), ("Mind this.",))
    assert to_wire(schedule) == {
        "schema_version": 1,
        "definition": {
            "id": "fresh",
            "name": "Fresh",
            "type": "activity-definition",
            "version": "0.1",
            "enabled": False,
            "status": "proposed",
            "owner": "ops",
            "governance": "custodian",
            "trigger": {"type": "cron", "cron_expression": "40 */2 * * *", "timezone": "UTC", "misfire_policy": "skip"},
            "context_sources": [
                {
                    "type": "repo-manager",
                    "query": "freshness_run",
                    "operation": "repo_manager_freshness",
                    "required": True,
                    "params": {"limit": 6, "apply": True},
                    "bind_to": "context.freshness",
                }
            ],
        },
        "command": None,
        "files": {"a": "text"},
        "rotation": {"fleet_size": 141, "fires": 24, "worst_seconds": 9, "sla_seconds": 10, "under_sla": True},
        "warnings": ["Mind this."],
    }


@pytest.mark.parametrize(
    ("hours", "fleet_size", "fires", "worst_hours", "under_sla"),
    [
        (range(0, 50, 2), 141, 24, 48, False),
        (range(0, 50, 2), 138, 23, 46, True),
        (range(0, 50, 2), 1, 1, 2, True),
        ([0, 1, 2, 72, 73, 75], 12, 2, 71, False),
    ],
)
def test_the_worst_rotation_must_be_under_the_sla(hours, fleet_size, fires, worst_hours, under_sla):
    found = rotation([each * HOUR for each in hours], fleet_size, 6, 48 * HOUR).unwrap()
    assert found == Rotation(fleet_size, fires, worst_hours * HOUR, 48 * HOUR, under_sla)


def test_a_rotation_that_outlasts_all_known_fires_is_refused():
    message = "One rotation takes 1,000 fires, which this schedule needs decades for."
    assert rotation(range(1000), 6000, 6, HOUR).failure() == Refusal("invalid_option", message)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        (Freshness(), []),
        (Freshness(limit=6, max_seconds=240.0), ["--limit", "6", "--max-seconds", "240"]),
        (Freshness(max_seconds=0.5), ["--max-seconds", "0.5"]),
        (Freshness(mirror="-m", command=("make", "-j2")), ["--mirror=-m", "--", "make", "-j2"]),
        (Freshness(fire_id="f", redo=("a/b",), dry_run=True, sla="1d"), []),
    ],
)
def test_a_schedule_passes_on_the_options_that_hold_for_every_fire(options, arguments):
    assert run_arguments(options) == arguments


def test_as_parameters_the_options_keep_their_names_and_types():
    options = Freshness(check_limit=9, max_seconds=240.0, command=("make",), fire_id="f")
    assert repr(run_params(options)) == "{'max_seconds': 240, 'check_limit': 9, 'command': ['make']}"


def test_a_crontab_entry_is_commented_out_and_escaped_for_cron_and_the_shell():
    assert crontab(definition(), ["wipgate", "two words", "100%", "a\\%"]).unwrap() == {
        "crontab": r"""# Fresh (fresh 0.1, owned by ops)
# Disabled. To enable it, take the # off the last two lines, and keep them last: CRON_TZ holds for all below it.
# A cron that ignores CRON_TZ, as Debian's does, needs the machine's time zone to be UTC.
#CRON_TZ=UTC
#40 */2 * * * wipgate 'two words' 100\% 'a\''\%'
"""
    }


def test_a_crontab_line_holds_no_control_character():
    message = r"A crontab line cannot hold 'a\nb'. Put the command in a script."
    assert crontab(definition(), ["echo", "a\nb", "\t"]).failure() == Refusal("invalid_option", message)


def test_a_crontab_command_has_at_most_998_bytes():
    longest = "é" * 498
    assert crontab(definition(), [longest]).unwrap()["crontab"].endswith(f" '{longest}'\n")
    assert crontab(definition(), [longest + "x"]).failure() == Refusal(
        "invalid_option",
        "Debian's cron takes a command of at most 998 bytes, and this one is longer. "
        "Use shorter paths, a script, or a systemd timer.",
    )


def test_systemd_gets_a_service_that_ends_a_minute_after_its_budget_and_a_timer():
    assert systemd(definition("0 9 13 * Fri", name="100% fresh"), ["/bin/wipgate", "--limit=6"], 239.5).unwrap() == {
        "fresh.service": """\
# fresh.service
[Unit]
Description=100%% fresh (fresh 0.1, owned by ops)

[Service]
Type=oneshot
ExecStart=/bin/wipgate --limit=6
TimeoutStartSec=300
""",
        "fresh.timer": """\
# fresh.timer
# Disabled until: systemctl --user enable --now fresh.timer
[Unit]
Description=100%% fresh (fresh 0.1, owned by ops)

[Timer]
OnCalendar=*-*-13 09:00:00 UTC
OnCalendar=Fri *-*-* 09:00:00 UTC
AccuracySec=1s
Persistent=false

[Install]
WantedBy=timers.target
""",
    }


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("", '""'),
        (";", '";"'),
        ("é b", '"é b"'),
        ('$HOME 5% "a\\b"', r'"$$HOME 5%% \"a\\b\""'),
        ("a\nb\u2028", r'"a\x0ab\xe2\x80\xa8"'),
        (b"\xff".decode(errors="surrogateescape"), r'"\xff"'),
    ],
)
def test_systemd_passes_each_word_on_as_it_is(word, written):
    assert f"\nExecStart=echo {written}\n" in systemd(definition(), ["echo", word], 1).unwrap()["fresh.service"]


@pytest.mark.parametrize("id", ["a b", "a/b", "-a", "a@b"])
def test_an_id_must_be_able_to_name_a_unit(id):
    message = f"The id {id!r} cannot name a unit: use letters, digits, _, ., : and -."
    assert systemd(definition(id=id), ["true"], 1).failure() == Refusal("invalid_option", message)


def test_a_definition_carries_its_numbers_and_only_what_else_was_given():
    options = Freshness(limit=6, max_seconds=240.0, mirror="m", forge_owner="acme")
    assert definition_params(options, ["mirror"]) == {"limit": 6, "max_seconds": 240, "mirror": "m"}


@pytest.mark.parametrize(
    ("more", "start"),
    [
        ({}, None),
        ({"command": ("x",)}, None),
        ({"api_base": "http://hub"}, None),
        ({"api_base": "http://hub", "command": ("x",)}, "A command runs only with mirror"),
        ({"check_limit": 5}, "check_limit must be at least limit"),
    ],
)
def test_a_definition_needs_sound_numbers_but_no_forge_or_target(more, start):
    found = check_params(Freshness(limit=6, max_seconds=240.0, **more), str)
    assert found.unwrap().limit == 6 if start is None else found.failure().message.startswith(start)


def test_a_command_that_holds_a_token_is_never_printed():
    options = Freshness(command=("index", "--token=s3cret"))
    assert check_no_token(options, {"UNSET": "", "OTHER": "another"}).unwrap() is None
    assert check_no_token(options, {"HUB_TOKEN": "s3cret"}).failure() == Refusal(
        "invalid_option", "The command holds the token in HUB_TOKEN. Let it read a file."
    )


def test_a_day_of_month_beside_a_day_of_week_is_warned_of():
    assert [[*definition_warnings(cron(each))] for each in ("0 0 1 * *", "0 0 1 * mon")] == [
        [],
        ["Schedulers differ on a day of month beside a day of week. Check how yours joins them."],
    ]


def test_a_command_is_warned_of_the_tokens_and_the_zone_that_it_will_lack():
    def warnings(options, zone=None):
        return [*command_warnings(options, "--{}".format, forge_variable="FORGE", hub_variable="HUB", other_zone=zone)]

    assert warnings(Freshness(token_file="token")) == []
    assert warnings(Freshness(api_base="https://hub.example"), "Asia/Tokyo") == [
        "FORGE is not printed, so the fires will have no token. Give --token_file.",
        "HUB is not printed. Set it in the scheduler's environment.",
        "This machine's clock is not in Asia/Tokyo, so a cron that ignores CRON_TZ, as Debian's does, fires at other "
        "times. Give the machine's zone, or use a systemd timer.",
    ]


@pytest.mark.parametrize(("hours", "verdict"), [(2, "leaves no margin under"), (3, "is longer than")])
def test_a_dry_run_and_a_slow_rotation_are_warned_of(hours, verdict):
    slow = rotation([0, hours * HOUR], 1, 1, 2 * HOUR).unwrap()
    assert [*fire_warnings(Freshness(dry_run=True), slow, "--{}".format)] == [
        "The section freshness sets dry_run, so no fire that reads it will write anything.",
        f"The rotation {verdict} the SLA of 2h. Raise --limit, or fire more often.",
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("Fresh", "ops", "0.7"), ("Fresh", "ops", "0.7")),
        ((None, None, None), ("Repo Manager Bounded Freshness", "repo-manager", DEFINITION_VERSION)),
    ],
)
def test_a_definition_has_the_name_owner_and_version_that_are_given_or_else_the_usual(given, expected):
    name, owner, version = given
    found = define(Freshness(definition_version=version), (), cron("0 0 1 1 1"), "Europe/Berlin", name, owner)
    assert (found.name, found.owner, found.version, found.timezone) == (*expected, "Europe/Berlin")


def test_hours_are_told_with_their_whole_minutes_if_they_have_any():
    assert [in_hours(each) for each in (HOUR + 59, HOUR + 300)] == ["1h", "1h 05m"]
