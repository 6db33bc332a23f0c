"""The configuration's schema. test_schemas.py holds it to `parse_config`."""

from wipgate.policy._config.budgets import ROLES


def record(required, optional=None, *, shared=False):
    """A `shared` mapping also holds other tools' keys."""
    schema = {"type": "object", "properties": required | (optional or {})}
    return schema | ({"required": list(required)} if required else {}) | {"additionalProperties": shared}


def by_name(names, each):
    return {"type": "object", "maxProperties": 10_000, "propertyNames": names, "additionalProperties": each}


def listed(each, **more):
    return {"type": "array", "items": each, "maxItems": 10_000, **more}


def unset(schema):
    """Null is the same as leaving the key out."""
    return schema | {"type": [schema["type"], "null"]}


def all_unset(keys):
    return {key: unset(each) for key, each in keys.items()}


def name(most):
    return {"type": "string", "maxLength": most, "pattern": r"^\S([^\r\n]*\S)?$"}


def matching(pattern):
    return {"type": "string", "pattern": pattern}


TEXT, FLAG, LABEL, PATH = {"type": "string"}, {"type": "boolean"}, name(128), name(4096)
LINE = {"type": "string", "maxLength": 512, "pattern": r"^[^\r\n]*\S[^\r\n]*$"}
COUNT = {"type": "integer", "minimum": 1, "maximum": 2**63 - 1}
URL = matching(r"^[Hh][Tt][Tt][Pp][Ss]?://[^\s/@?#]+(/[^\s?#]*)?$")
PART = "[A-Za-z0-9_.-]+"
NO_GIT = {"not": matching(r"\.[Gg][Ii][Tt]$")}
LIMIT = record({"in_flight": COUNT, "integration": COUNT})
UNTIL = TEXT | {"description": "An ISO-8601 time with an offset."}

BACKPRESSURE = record(
    {
        "schema_version": {"type": "integer", "const": 1},
        "global": LIMIT,
        "repositories": by_name(matching(rf"^(\*|{PART}/{PART})$") | NO_GIT, LIMIT),
        "exceptions": listed(record({"task": name(1024), "until": UNTIL, "reason": LINE})),
        "rationale": LINE,
    }
)
EXECUTOR_KEYS = [
    *("maxConcurrent", "maxConcurrentPerRepository"),
    *("maxConcurrentPullRequestTargets", "maxConcurrentPullRequestTargetsPerRepository"),
]
POOL_NAME = matching("^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$") | {"not": matching("^([Cc][Ii]|[Rr][Ee][Vv][Ii][Ee][Ww])$")}
TRIGGER = {
    "onPush": FLAG,
    "branches": listed(LINE),
    "atTimes": listed(LINE),
    "activeWithin": TEXT,
    "onPullRequestTarget": FLAG,
}
BUILD = {"buildCommand": matching(r"\S"), "trigger": record({}, all_unset(TRIGGER), shared=True)}
DEFINITION = unset(record({}, all_unset(BUILD), shared=True))
LEFTOVER = {"description": "A limit is ignored here.", "if": {"type": "object"}, "then": DEFINITION}
GROUP = LABEL | {"pattern": f"^$|{LABEL['pattern']}"}
HUB_PATHS = dict.fromkeys(["identity", "repositories"], matching("^/[^{}]*$")) | dict.fromkeys(
    ["snapshot", "reconcile"], matching(r"^/.*\{slug\}")
)
FRESHNESS = {
    "limit": COUNT,
    "max_seconds": {"type": "number", "exclusiveMinimum": 0, "maximum": 7 * 86_400},
    "check_limit": COUNT,
    "dry_run": FLAG,
    "forge_base": URL,
    "forge": matching("^(github|gitea)$"),
    "forge_owner": matching(f"^{PART}$"),
    "token_file": PATH,
    "mirror": PATH,
    "command": listed(TEXT, minItems=1),
    "api_base": URL,
    "hub_paths": record({}, all_unset(HUB_PATHS)),
    "expected_instance_label": LABEL,
    "receipts_path": PATH,
    "definition_id": LABEL,
    "definition_version": LABEL,
    "fire_id": LABEL,
    "redo": listed(matching(f"^{PART}/{PART}$") | NO_GIT),
    "sla": TEXT | {"description": "A span such as 90m, 48h or 7d."},
}
DELAY = {"type": "number", "minimum": 0, "maximum": 86_400}
TWO_TARGETS = {"type": "object", "properties": {"mirror": TEXT, "api_base": TEXT}, "required": ["mirror", "api_base"]}

MONEY = {"type": ["number", "string"], "exclusiveMinimum": 0, "maximum": 10**12}
FIGURE = COUNT | {"maximum": 10**15}
SPAN = matching(r"^[0-9]{1,5}(\.[0-9]{1,6})?[smhd]$")
PERIOD = {"anyOf": [SPAN, {"const": "task"}]}
NARROWING = {
    "repository": matching(rf"^(\*|{PART}/{PART})$") | NO_GIT,
    "role": matching(f"^({'|'.join(ROLES)})(#[A-Za-z0-9_.-]{{1,64}})?$"),
    "worker_kind": LABEL,
}
BUDGETS = [
    {"starts": FIGURE, "per": SPAN},
    {"jobs": FIGURE},
    {"cost": MONEY, "per": PERIOD, "estimate": MONEY},
    {"tokens": FIGURE, "per": PERIOD, "estimate": FIGURE},
]
LANDING = {
    "repair": listed(matching("^(checks|review|conflict)$")),
    "max_rounds": COUNT,
    "checks": unset(listed(name(512))),
    "reviewers": listed(LABEL | {"not": matching("^@")}),
    "settle_seconds": DELAY | {"maximum": 900},
    "merge": matching("^(never|approved|green)$") | {"description": "Any but never needs checks."},
    "merge_method": matching("^(merge|squash)$"),
}

SECTIONS = {
    "schema_version": {"description": "9, beside backpressure."},
    "backpressure": BACKPRESSURE,
    "worker_kinds": listed(record({"name": LABEL}, {"window_group": unset(GROUP)}, shared=True), minItems=1),
    "executor": record({}, dict.fromkeys(EXECUTOR_KEYS, COUNT), shared=True),
    "pools": by_name(POOL_NAME, record({"global": COUNT}, {"per_repository": COUNT})),
    "builds": by_name(LABEL, DEFINITION) | {"patternProperties": {f"^({'|'.join(EXECUTOR_KEYS)})$": LEFTOVER}},
    "freshness": record({}, all_unset(FRESHNESS)) | {"not": TWO_TARGETS},
    "freshness_receipts_path": PATH,
    "task_queue": record(
        {}, {"max_attempts": COUNT, "retry_seconds": DELAY, "breaker_tasks": COUNT, "breaker_seconds": DELAY}
    ),
    "task_budgets": listed({"anyOf": [record(each, NARROWING) for each in BUDGETS]}) | {"maxItems": 100},
    "task_landing": record(
        {}, LANDING | {"repositories": by_name(matching(f"^{PART}/{PART}$") | NO_GIT, record({}, LANDING))}
    ),
}
CONFIG = record({}, SECTIONS, shared=True) | {
    "dependentSchemas": {
        "backpressure": {"properties": {"schema_version": {"const": 9}}, "required": ["schema_version"]}
    }
}
