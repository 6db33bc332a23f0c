"""The parts of an event, which may be missing or of any type."""

from .._amounts import tokens_problem

TOO_MANY_REQUESTS = 429


def part(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, dict) else None


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def items(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def one_line(value: object, characters_max: int) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text(value)[:characters_max]).split())


def count(counts: list[object], less: object = 0) -> int | None:
    """A sum of tokens, which is unknown unless each part is known."""
    parts = [each for each in (less, *counts) if isinstance(each, int) and tokens_problem(each) is None]
    total = sum(parts[1:]) - parts[0] if len(parts) > len(counts) else None
    return None if tokens_problem(total) else total
