"""GitHub's published OpenAPI description, cut to the operations that wipgate uses.

It is fetched with npm the first time, and kept under build/.
"""

import hashlib
import json
import os
import re
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import pytest
from jsonschema import Draft4Validator

from . import ROOT
from .programs import require

PACKAGE = "@octokit/openapi@24.0.0"
PACKAGE_SHA256 = "947ca03fcac48ad091aced18dae7a94ad1a75ebcdfa5d6f82dd80b3711e37c8a"
OPERATIONS = (
    "get /orgs/{org}/repos",
    "get /users/{username}/repos",
    "get /user/repos",
    "get /installation/repositories",
    "get /repos/{owner}/{repo}",
    "get /repos/{owner}/{repo}/pulls",
    "post /repos/{owner}/{repo}/pulls",
    "get /repos/{owner}/{repo}/pulls/{pull_number}",
    "get /repos/{owner}/{repo}/git/ref/{ref}",
    "get /repos/{owner}/{repo}/commits/{ref}/statuses",
    "post /repos/{owner}/{repo}/statuses/{sha}",
    "get /repos/{owner}/{repo}/commits/{ref}/status",
    "get /repos/{owner}/{repo}/commits/{ref}/check-runs",
    "get /repos/{owner}/{repo}/actions/jobs/{job_id}/logs",
    "get /repos/{owner}/{repo}/pulls/{pull_number}/reviews",
    "get /repos/{owner}/{repo}/pulls/{pull_number}/comments",
    "put /repos/{owner}/{repo}/pulls/{pull_number}/merge",
    "get /repos/{owner}/{repo}/issues/{issue_number}/comments",
    "post /repos/{owner}/{repo}/issues/{issue_number}/comments",
    "get /repos/{owner}/{repo}/issues",
    "get /repos/{owner}/{repo}/issues/{issue_number}",
    "patch /repos/{owner}/{repo}/issues/{issue_number}",
    "get /repos/{owner}/{repo}/issues/{issue_number}/events",
    "get /repos/{owner}/{repo}/issues/{issue_number}/dependencies/blocked_by",
    "get /repos/{owner}/{repo}/labels",
    "get /repos/{owner}/{repo}/collaborators/{username}/permission",
)
# Any operation may answer these, though few list them. GitHub's guides to the API describe them once for all.
EVERYWHERE = (301, 304, 307, 401, 403, 404, 429)

_PLAIN = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def description():
    """The operations by name, and the schema of an `error`."""
    key = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    kept = ROOT / "build" / f"github-openapi-{key}.json"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        (draft := kept.with_suffix(f".{os.getpid()}")).write_text(json.dumps(_cut(_fetched())))
        draft.rename(kept)
    return json.loads(kept.read_text())


def operation_of(method, path):
    """Its name, and the values in the path. It fails if GitHub has no such operation."""
    for name in OPERATIONS:
        parameters = {each["name"]: each for each in description()[name]["parameters"]}
        pattern = name
        for key, each in parameters.items():
            pattern = pattern.replace(f"{{{key}}}", f"(?P<{key}>{'.+' if each.get('x-multi-segment') else '[^/]+'})")
        if found := re.fullmatch(pattern, f"{method.lower()} {path}"):
            return name, {key: unquote(value) for key, value in found.groupdict().items()}
    raise AssertionError(f"{method} {path} is no operation")


def check_request(name, values, query, body):
    operation = description()[name]
    for place, given in (("path", values), ("query", query)):
        schemas = {each["name"]: each["schema"] for each in operation["parameters"] if each["in"] == place}
        for key, text in given.items():
            assert key in schemas, f"{name} takes no {key}"
            Draft4Validator(schemas[key]).validate(int(text) if schemas[key]["type"] == "integer" else text)
    assert int(query.get("per_page", 1)) <= 100
    assert bool(body) == ("requestBody" in operation)
    if body:
        Draft4Validator(_schema(operation["requestBody"]) | {"additionalProperties": False}).validate(json.loads(body))


def check_reply(name, status, body):
    responses = description()[name]["responses"]
    assert str(status) in responses or status in EVERYWHERE, f"{name} never answers {status}"
    if status not in (302, 304):
        schema = (
            _schema(responses[str(status)]) if "content" in responses.get(str(status), ()) else description()["error"]
        )
        Draft4Validator(schema).validate(body)


def filled(name, status, body):
    """The body, with a plain value for each field that the reply must have and the body lacks."""
    return _filled(_schema(description()[name]["responses"][str(status)]), body)


def _filled(schema, value):
    for part in schema.get("allOf", ()):
        value = _filled(part, value)
    if isinstance(value, list):
        return [_filled(schema["items"], each) for each in value]
    if not isinstance(value, dict):
        return value
    if "event" in value and "anyOf" in schema:
        [schema] = (each for each in schema["anyOf"] if each["title"] == f"{value['event'].title()} Issue Event")
    fields = schema.get("properties", {})
    value = {key: _plain(fields[key]) for key in schema.get("required", ())} | value
    return {key: _filled(fields[key], each) if key in fields else each for key, each in value.items()}


def _plain(schema):
    if "oneOf" in schema:
        return _filled(schema["oneOf"][0], {})
    if "allOf" in schema:
        return _filled(schema, {})
    if isinstance(schema["type"], list):
        return None
    return schema["enum"][0] if "enum" in schema else _PLAIN.get(schema["type"], {})


def _schema(message):
    return message["content"]["application/json"]["schema"]


def _fetched():
    with tempfile.TemporaryDirectory() as folder:
        command = [require("npm"), "pack", "--ignore-scripts", PACKAGE]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            pytest.skip(f"npm could not fetch {PACKAGE}: {done.stderr[-300:]}")
        [packed] = Path(folder).glob("*.tgz")
        assert hashlib.sha256(packed.read_bytes()).hexdigest() == PACKAGE_SHA256
        with tarfile.open(packed) as archive:
            member = next(each for each in archive if each.name == "package/generated/api.github.com.json")
            return json.load(archive.extractfile(member))


def _cut(whole):
    def as_json_schema(node):
        if isinstance(node, list):
            return list(map(as_json_schema, node))
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, _, section, name = node["$ref"].split("/")
            return as_json_schema(whole["components"][section][name])
        kept = {key: as_json_schema(each) for key, each in node.items() if key not in ("example", "examples")}
        if node.get("nullable") is True and "type" in node:
            kept |= {"type": [node["type"], "null"]} | ({"enum": [*node["enum"], None]} if "enum" in node else {})
        return kept

    cut = {name: as_json_schema(whole["paths"][name.split()[1]][name.split()[0]]) for name in OPERATIONS}
    pulls = "get /repos/{owner}/{repo}/pulls"
    listed, one = (_schema(cut[name]["responses"]["200"]) for name in (pulls, pulls + "/{pull_number}"))
    for pull in (one, listed["items"]):
        # GitHub sends null for a deleted fork, though its description forbids that.
        pull["properties"]["head"]["properties"]["repo"]["type"] = ["object", "null"]
    events = _schema(cut["get /repos/{owner}/{repo}/issues/{issue_number}/events"]["responses"]["200"])
    for event in events["items"]["anyOf"]:
        # And so it may for a deleted account.
        event["properties"]["actor"]["type"] = ["object", "null"]
    return cut | {"error": as_json_schema(whole["components"]["schemas"]["basic-error"])}
