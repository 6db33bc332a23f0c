"""JSON without Python's leniency: NaN is no number, and no key is lost."""

import json
from collections import Counter
from typing import Any, NoReturn

from wipgate.policy._config import child_path

from .text import Malformed


class _Repeating(dict[str, Any]):
    twice: list[str]


def parse_json(text: str, faults: list[str], *, allow_nan: bool = False) -> object:
    repeating: list[_Repeating] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(plain := dict(pairs)) == len(pairs):
            return plain
        repeating.append(marked := _Repeating(plain))
        marked.twice = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
        return marked

    try:
        document = json.loads(text, object_pairs_hook=mapping, parse_constant=None if allow_nan else _constant)
    except json.JSONDecodeError as error:
        raise Malformed(f"line {error.lineno}, column {error.colno}: {_cause(error)}") from error
    except ValueError as error:
        raise Malformed("has a number with too many digits") from error
    if repeating:
        _report(document, "", faults)
    return document


def parse_record(text: str) -> dict[str, Any]:
    """A mapping that a program wrote, maybe with Python's NaN. The first fault ends the reading."""
    faults: list[str] = []
    try:
        document = parse_json(text, faults, allow_nan=True)
    except RecursionError as error:
        raise Malformed("is nested too deeply") from error
    if faults or not isinstance(document, dict):
        raise Malformed(faults[0] if faults else "must be a mapping")
    return document


def _constant(name: str) -> NoReturn:
    raise Malformed(f"has {name}, which is no number in JSON")


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].lstrip()[:2]
    if not rest or error.msg.startswith("Unterminated"):
        return "the JSON ends too early; the file may be cut short"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove it, or use YAML or TOML"
    if "trailing comma" in error.msg or (rest[0] in "]}" and error.doc[: error.pos].rstrip().endswith(",")):
        return "JSON allows no comma before a closing bracket; remove it"
    return f"is not valid JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}"


def _report(value: object, path: str, faults: list[str]) -> None:
    if isinstance(value, _Repeating):
        faults.extend(f"{child_path(path, key)}: is given twice; keep one" for key in value.twice)
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            _report(child, child_path(path, key), faults)
