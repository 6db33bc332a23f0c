"""A place in a configuration document. Reading a node notes a fault and goes on, so that all are reported at once."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import date, datetime

from attrs import frozen

from .._names import line_problem
from .._refusal import shown
from .._time import parse_instant

THRESHOLD_MAX = 2**63 - 1
ENTRIES_MAX = 10_000
LONG_KEY = 9


@frozen
class Fault:
    """One thing wrong in a configuration: the `path` of its key, and a `message`. `str` gives both."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class _Absent:
    """The value of a key that is not there. Its absence is reported once, by the mapping that needs it."""


def child_path(path: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{path}[{key}]"
    if not (key.isascii() and key.isidentifier() and len(key) <= 60):
        return f"{path}[{json.dumps(key[:60])}]"
    return f"{path}.{key}" if path else key


@frozen
class Node:
    """A reader that finds a fault returns a placeholder of the right type; a document with faults is never used."""

    value: object
    path: str
    faults: list[Fault]

    @classmethod
    def root(cls, document: object) -> "Node":
        return cls(document, "", [])

    @property
    def present(self) -> bool:
        return self.value is not _Absent

    @property
    def is_set(self) -> bool:
        return self.present and self.value is not None

    def fault(self, message: str) -> None:
        if self.present:
            self.faults.append(Fault(self.path, message))

    def __getitem__(self, key: str) -> "Node":
        value = self.value.get(key, _Absent) if isinstance(self.value, Mapping) else _Absent
        return Node(value, child_path(self.path, key), self.faults)

    def record(self, required: Collection[str], optional: Collection[str] = (), *, shared: bool = False) -> None:
        """Check the keys of a mapping. A `shared` one also holds other tools' keys, so only near misses are refused."""
        if not self._is_mapping():
            return
        ours = [*required, *optional]
        misspelled = set()
        for key, node in self._keyed(strict=not shared):
            if key in ours:
                continue
            if suggestion := meant(key, ours):
                misspelled.add(suggestion)
                node.fault(f"is not a key of wipgate; did you mean {suggestion}?")
            elif not shared:
                node.fault(f"is not a key here; the keys are {', '.join(ours)}")
        for key in required:
            if not self[key].present and key not in misspelled:
                self.fault(f"needs the key {key}")

    def entries(self) -> list[tuple[str, "Node"]]:
        """A mapping whose keys are the user's own names."""
        if not self._is_mapping() or not self._is_bounded(self._keys()):
            return []
        return list(self._keyed(strict=True))

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list | tuple):
            self.fault(f"must be a list, not {shown(self.value)}; an empty one is []")
            return []
        if not self._is_bounded(self.value):
            return []
        return [Node(item, child_path(self.path, index), self.faults) for index, item in enumerate(self.value)]

    def threshold(self) -> int:
        if type(self.value) is int and 1 <= self.value <= THRESHOLD_MAX:
            return self.value
        self.fault(f"must be a whole number from 1 to 2^63-1, not {shown(self.value)}")
        return 1

    def seconds(self, most: int, *, zero: bool = False) -> float:
        value = self.value
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= most and (zero or value):
            return float(value)
        least = "from 0" if zero else "above 0"
        self.fault(f"must be a number of seconds {least} and at most {most:,}, not {shown(self.value)}")
        return 1.0

    def flag(self) -> bool:
        if self.is_set and not isinstance(self.value, bool):
            self.fault(f"must be true or false, not {shown(self.value)}")
        return self.value is True

    def other_keys(self, ours: Collection[str]) -> tuple[str, ...]:
        return tuple(key for key in self._keys() if isinstance(key, str) and key not in ours)

    def version(self, supported: int) -> None:
        if type(self.value) is not int or self.value != supported:
            self.fault(f"must be {supported}, not {shown(self.value)}")

    def text(self, problem_of: Callable[[object], str | None] = line_problem) -> str:
        if problem := problem_of(self.value):
            # YAML reads a bare 1.1, true or 2027-01-05 as something else.
            is_bare = isinstance(self.value, int | float | date) and problem.startswith("must be text, not")
            self.fault(f"{problem}; put it in quotes" if is_bare else problem)
            return ""
        return str(self.value)

    def instant(self) -> str:
        """A time with an offset, as written."""
        text = self.value.isoformat() if isinstance(self.value, datetime) else self.value
        if parse_instant(text) is None:
            self.fault(f"must be an ISO-8601 time with an offset, such as 2027-01-05T18:00:00+01:00, not {shown(text)}")
            return ""
        return str(text)

    def _is_mapping(self) -> bool:
        if not isinstance(self.value, Mapping):
            self.fault(f"must be a mapping, not {shown(self.value)}; an empty one is {{}}")
        return isinstance(self.value, Mapping)

    def _is_bounded(self, entries: Collection[object]) -> bool:
        if len(entries) > ENTRIES_MAX:
            self.fault(f"has {len(entries):,} entries; the most is {ENTRIES_MAX:,}")
        return len(entries) <= ENTRIES_MAX

    def _keys(self) -> Collection[object]:
        return self.value if isinstance(self.value, Mapping) else ()

    def _keyed(self, *, strict: bool) -> Iterator[tuple[str, "Node"]]:
        for key in self._keys():
            if isinstance(key, str):
                yield key, self[key]
            elif strict:
                self.fault(f"has the key {shown(key)}, which is not text; put it in quotes")


def distinct(entries: list[tuple[str, Node]]) -> dict[str, Node]:
    """Entries by their lower-case name. Two that differ only by letter case would be one limit or two: refuse them."""
    first: dict[str, tuple[str, Node]] = {}
    for name, node in entries:
        other, _ = first.setdefault(name.lower(), (name, node))
        if other != name:
            node.fault(f"{shown(name)} and {shown(other)} differ only by letter case; keep one")
    return {key: node for key, (_, node) in first.items()}


def meant(key: str, ours: Iterable[str]) -> str | None:
    """The key of ours that `key` misspells, if any."""
    written = _plain(key)
    return next((candidate for candidate in ours if _is_near(written, _plain(candidate))), None)


def _plain(key: str) -> str:
    return "".join(letter for letter in key.casefold() if letter.isalnum())


def _is_near(written: str, ours: str) -> bool:
    if len(ours) >= LONG_KEY:
        return _within(written, ours, edits=2)
    # A short word with another first letter is another word: tools, guilds.
    rhymes = written[1:] == ours[1:] and written != ours
    return not rhymes and _within(written, ours, edits=1)


def _within(a: str, b: str, *, edits: int) -> bool:
    """Whether that many dropped, added, changed or swapped letters turn one into the other."""
    if abs(len(a) - len(b)) > edits:
        return False
    while a and a[:1] == b[:1]:
        a, b = a[1:], b[1:]
    if a == b or edits == 0:
        return a == b
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[1::-1]:
        rests.append((a[2:], b[2:]))
    return any(_within(x, y, edits=edits - 1) for x, y in rests)
