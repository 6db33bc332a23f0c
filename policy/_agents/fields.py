"""The parts of an event, which may be missing or of any type."""


def part(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, dict) else None


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def items(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def one_line(value: object, characters_max: int) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text(value)[:characters_max]).split())
