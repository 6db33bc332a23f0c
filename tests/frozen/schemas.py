"""The source of adapters/schemas/. An output's fields come from its class; the tables have what is put around them."""

import json
from datetime import datetime
from decimal import Decimal
from enum import Enum
from functools import cache
from types import NoneType
from typing import Any

import attrs

from wipgate.adapters import Gate, Pools
from wipgate.policy import Decision
from wipgate.policy.explain import RunExplanation, TaskExplanation
from wipgate.policy.freshness import Fire, Outcome
from wipgate.policy.history import Advice, Replay
from wipgate.policy.log import Event, Events
from wipgate.policy.queue import QueueOrder
from wipgate.policy.readiness import Page, Reading
from wipgate.policy.status import HoldStatus, TaskDetails
from wipgate.policy.tasks import Step, TaskSummary

from . import package
from .config_schema import CONFIG

# `supervise` prints nothing of its own but an error.
PRINTED_BY = {
    "advice": ["advise"],
    "allow": ["allow"],
    "cancel": ["cancel"],
    "check": ["check"],
    "configure": ["configure"],
    "copy": ["store copy"],
    "coverage": ["freshness coverage"],
    "decision": ["capacity"],
    "definition": ["freshness definition"],
    "enroll": ["enroll"],
    "error": ["supervise", "mcp"],
    "explanation": ["explain"],
    "export": ["export forgejo", "export:forgejo"],
    "fire": ["freshness run"],
    "hold": ["hold", "resume"],
    "init": ["init"],
    "log": ["log"],
    "migrate": ["store migrate"],
    "page": ["ready", "workflow-readiness"],
    "quota": ["quota"],
    "receipts": ["freshness receipts"],
    "replay": ["replay"],
    "run": ["run"],
    "serve": ["serve"],
    "show": ["show"],
    "status": ["status"],
    "step": ["start", "progression-run", "launch", "next"],
    "sync": ["sync"],
    "task": [
        *("admit", "close", "escalate", "evidence", "readback", "record", "register", "report", "resolve", "retry"),
        "spend",
        "settle",
    ],
    "work": ["work"],
}
_ABOUT = {
    "config": "A configuration file. wipgate configure checks more than a schema can say.",
    "error": "What any command prints under --json when it fails, and /status.json with the status 503.",
    "event": "One line of what wipgate log --follow prints under --json.",
    "fire-log": "One line of the log of fires, which lies beside the receipts.",
    "queue": "What wipgate next --dry-run prints under --json.",
    "receipt": "One line of the receipt file.",
    "status": "What wipgate status prints under --json, and wipgate serve at /status.json.",
}
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def const(value):
    return {"type": _TYPES[type(value)], "const": value}


@attrs.frozen
class Keys:
    """An object that has no class. Values are types, schemas or further `Keys`."""

    always: dict
    sometimes: dict = attrs.Factory(dict)


V1 = {"schema_version": const(1)}
STAMP = {"primary": const(True)} | dict.fromkeys(
    ["instance_label", "target", "runner_revision", "definition_id", "definition_version", "fire_id"], str
)
RECEIPT = Keys(
    {
        "schema": const("repo-manager.freshness-receipt.v1"),
        "repository": str,
        **dict.fromkeys(["forge_commit", "expected_commit", "derived_commit"], str | None),
        "outcome": Outcome,
        "reason": str | None,
        "detail": str | None,
        "source": const("forge"),
        **STAMP,
        "started_at": datetime,
        "finished_at": datetime,
    }
)
# A line of the file as it was written, which may be another runner's.
STORED_RECEIPT = Keys(
    {"schema": RECEIPT.always["schema"], "repository": str, "outcome": Outcome, "finished_at": str},
    {key: Any for key in RECEIPT.always if key not in ("schema", "repository", "outcome", "finished_at")},
)
FIRE_LOG = Keys(
    {
        "schema": const("wipgate.freshness-fire.v1"),
        "event": {"type": "string", "examples": ["start", "listed", "end"]},
        "at": datetime,
        **STAMP,
    },
    {"limit": int, "max_seconds": float, "seconds": float, "repositories": list[str]},
)
_SOURCE = Keys(
    dict.fromkeys(["type", "query", "operation", "bind_to"], str) | {"required": bool, "params": dict[str, Any]}
)
DEFINITION = Keys(
    {
        **dict.fromkeys(["id", "name", "type", "version", "status", "owner", "governance"], str),
        "enabled": const(False),
        "trigger": Keys(dict.fromkeys(["type", "cron_expression", "timezone", "misfire_policy"], str)),
        "context_sources": [_SOURCE],
    }
)

# By the name of the class: one that has a form of its own, and the keys that one has beside its fields.
OWN_FORMS = {
    "Config": {"type": "object", "description": "A configuration: see config.json."},
    "Definition": DEFINITION,
    "Entry": STORED_RECEIPT,
    "Receipt": RECEIPT,
}
ENVELOPES = {
    "Audit": {"ok": bool},
    "Coverage": {"ok": bool},
    "Decision": {"authorizes_progression": const(False)},
    "Fire": {"ok": bool, "counts": Keys(dict.fromkeys(map(str, Outcome), int))},
    "Page": {
        "schema_version": const(2),
        "counts_scope": const("returned_items"),
        "unexamined_in_response": int,
        "context_complete": bool,
        "authorizes_dispatch": const(False),
        "authorizes_progression": const(False),
        "budget": Keys({"output_bytes": int}),
    },
    "Remedy": {"commands": list[str]},
    "Replay": {"kept_sections": list[str]},
    "Sync": {"ok": bool},
}


def keys_of(cls):
    always, sometimes = {}, {}
    for field in attrs.fields(cls):
        if name := field.metadata.get("wire", field.name.removesuffix("_")):
            hint = package.hints(cls)[field.name]
            if "optional" not in field.metadata:
                always[name] = hint
            else:
                # While it has its default it is left out.
                (sometimes[name],) = package.without_none(hint) if field.default is None else [hint]
    if cls is Step:
        data = Keys(always | dict.fromkeys(["authorizes_acceptance", "authorizes_release"], const(False)), sometimes)
        return Keys({"schema_version": const(2), "wake_agent": bool, "data": data})
    return Keys((V1 if hasattr(cls, "_wrap") else {}) | always | ENVELOPES.get(cls.__name__, {}), sometimes)


def _document(name, subject):
    definitions = {}

    def of_class(cls):
        if issubclass(cls, Enum):
            return {"type": "string", "examples": [each.value for each in cls]}
        return of(OWN_FORMS.get(cls.__name__) or keys_of(cls))

    def of(hint):
        if isinstance(hint, dict):
            return hint
        if isinstance(hint, list):
            return {"type": "array", "items": of(hint[0])}
        if isinstance(hint, Keys):
            properties = {key: of(each) for key, each in (hint.always | hint.sometimes).items()}
            return {"type": "object", "properties": properties, "required": list(hint.always)}
        kind, inside = package.shape(hint)
        if kind == "union":
            options = [of(each) for each in inside]
            is_plain = all(list(each) == ["type"] for each in options)
            return {"type": [each["type"] for each in options]} if is_plain else {"anyOf": options}
        if kind == "mapping":
            return {"type": "object", "additionalProperties": of(inside[1])}
        if kind == "many":
            return of([inside[0]])
        if hint in (Any, object):
            return {}
        if hint is Decimal:
            return {"type": "string", "pattern": r"^[0-9]+(\.[0-9]+)?$"}
        if hint is datetime:
            return {"type": "string", "format": "date-time"}
        if hint in _TYPES:
            return {"type": _TYPES[hint]}
        title = hint.__name__
        while definitions.get(title, [hint])[0] is not hint:
            title += "_"
        if title not in definitions:
            definitions[title] = [hint]
            definitions[title].append(of_class(hint))
        return {"$ref": f"#/$defs/{title}"}

    body = of_class(subject) if isinstance(subject, type) else of(subject)
    callers = ", ".join(PRINTED_BY.get(name, ()))
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"wipgate: {name}",
        "description": _ABOUT.get(name) or f"What these commands print under --json: {callers}.",
        **body,
        **({"$defs": {title: schema for title, (_, schema) in definitions.items()}} if definitions else {}),
    }


@cache
def generate():
    def returned_by(method):
        return package.hints(method)["return"]

    workflow = Keys({"definition": str, "file": str, "notes": list[str]})
    subjects = {
        "advice": Advice,
        "allow": Keys(V1 | {"task": str, "until": datetime | None, "reason": str | None}),
        "cancel": returned_by(Pools.cancel),
        "check": returned_by(Gate.check),
        "config": CONFIG,
        "configure": returned_by(Gate.configure),
        "copy": package.named("Copy"),
        "coverage": package.named("Coverage"),
        "decision": Decision,
        "definition": package.named("Schedule"),
        "enroll": Keys(V1 | {"task": str, "enrollment": str}),
        "error": Keys({"error": Keys({"code": str, "message": str})}),
        "explanation": TaskExplanation | RunExplanation,
        "export": Keys(V1 | {"workflows": [workflow], "notes": list[str]}),
        "fire": Fire,
        "fire-log": FIRE_LOG,
        "hold": Keys(V1 | {"task": str | None, "held": bool, "holds": [HoldStatus]}, {"lifted": bool}),
        "init": Keys(V1 | {"file": str}),
        "event": Event,
        "log": Events,
        "migrate": Keys(V1 | {"format": int}),
        "page": Page,
        "quota": Reading,
        "receipt": RECEIPT,
        "receipts": package.named("Query"),
        "replay": Replay,
        "run": Keys(V1 | {"run": str, "outcome": package.named("RunOutcome"), "exit_status": int}),
        "serve": Keys(V1 | {"url": str, "url_with_key": str}),
        "show": TaskDetails,
        "status": returned_by(Gate.status),
        "step": Step,
        "sync": returned_by(Gate.sync),
        "task": TaskSummary,
        "queue": QueueOrder,
        "work": Keys(V1 | {"idleness": package.named("Idleness") | None, "outcomes": dict[str, int]}),
    }
    return {name: _document(name, subject) for name, subject in subjects.items()}


def text(value, indent=0):
    """JSON in which whatever is short stays on one line."""
    flat = json.dumps(value)
    if not isinstance(value, dict) or (indent and indent + len(flat) <= 100):
        return flat
    lines = [f"{' ' * (indent + 2)}{json.dumps(key)}: {text(each, indent + 2)}" for key, each in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{' ' * indent}}}"


def strict(schema):
    """The same schema, closed to the keys and the reasons that it does not name."""
    if isinstance(schema, list):
        return [strict(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {key: strict(each) for key, each in schema.items()}
    if "properties" in schema:
        closed.setdefault("additionalProperties", False)
    return closed | ({"enum": schema["examples"]} if "examples" in schema else {})
