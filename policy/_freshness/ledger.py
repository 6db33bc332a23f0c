"""Receipts as they are read back. Anyone may have written the file, so nothing in a row is taken on trust."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from attrs import evolve, frozen

from .._time import parse_instant
from .._wire import Versioned
from .receipt import FORGE, RECEIPT_SCHEMA, SUCCESSES, Job, Outcome, Row

# Where the newest row of each outcome is kept, beside "last".
_KEPT_AS = dict.fromkeys(SUCCESSES, "success") | {
    Outcome.QUEUED: "failure",
    Outcome.FAILED: "failure",
    Outcome.REFUSED: "refusal",
    Outcome.SKIPPED: "last",
}


@frozen(unsafe_hash=False)
class Entry:
    """One row. On the wire it is as it was written."""

    row: Row

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.row["outcome"])

    @property
    def succeeded(self) -> bool:
        return self.outcome in SUCCESSES and all(proofs(self.row))

    @property
    def found_empty(self) -> bool:
        return self.outcome is Outcome.SKIPPED and all(proofs(self.row))

    @property
    def finished_at(self) -> datetime | None:
        return parse_instant(self.row.get("finished_at"))

    @property
    def forge_commit(self) -> str | None:
        return self.text("forge_commit")

    @property
    def definition_version(self) -> str | None:
        return self.text("definition_version")

    def text(self, key: str) -> str | None:
        return value if isinstance(value := self.row.get(key), str) else None

    def _write(self) -> Row:
        return self.row


@frozen(unsafe_hash=False)
class Trail:
    """A repository's newest receipts. `last_failure` is failed or queued; `refusal` stands until a success."""

    repository: str
    last: Entry
    last_success: Entry | None
    last_failure: Entry | None
    refusal: Entry | None


@frozen(unsafe_hash=False)
class Ledger:
    """`untrusted` has the receipts with no verified primary or another source than the forge."""

    trails: Mapping[str, Trail]
    untrusted: tuple[Entry, ...]

    def has_attempt(self, row: Row) -> bool:
        """Whether the repository's last receipt is from the same fire as this one."""
        trail = self.trails.get(row["repository"].lower())
        return trail is not None and trail.last.text("fire_id") == row.get("fire_id")


@frozen(unsafe_hash=False)
class Query(Versioned):
    """The newest of `total` receipts, oldest first, and each repository's trail."""

    total: int
    receipts: tuple[Entry, ...]
    repositories: tuple[Trail, ...]


def is_receipt(row: Any) -> bool:
    try:
        return row["schema"] == RECEIPT_SCHEMA and type(row["repository"]) is str and row["outcome"] in _KEPT_AS
    except (KeyError, TypeError):
        return False


def proofs(row: Row) -> tuple[bool, bool]:
    """Whether its primary was verified, and whether its source is the forge. A trusted receipt has both."""
    return row.get("primary") is True, row.get("source") == FORGE


def read_ledger(receipts: Iterable[Row], job: Job) -> Ledger:
    """The file only grows, so a later row is a newer one, whatever its clock said. Memory does not grow with it."""
    kept: dict[str, dict[str, Row]] = defaultdict(dict)
    untrusted: dict[tuple[str, bool, bool], Row] = {}
    owns, may_own = job.owns, evolve(job, label=None).owns
    for row in receipts:
        name, is_ours, (verified, from_forge) = row["repository"].lower(), owns(row), proofs(row)
        trusted = verified and from_forge
        # The label of a target that was not verified proves nothing, so it does not excuse the receipt.
        if not trusted and (is_ours or (not verified and may_own(row))):
            untrusted[name, verified, from_forge] = row
        if not is_ours:
            continue
        rows = kept[name]
        rows["last"] = row
        if not trusted:
            continue
        kind = _KEPT_AS[row["outcome"]]
        rows[kind] = row
        if kind == "success" and "refusal" in rows:
            del rows["refusal"]
    trails = {
        name: Trail(name, Entry(rows["last"]), *(_entry(rows, kind) for kind in ("success", "failure", "refusal")))
        for name, rows in sorted(kept.items())
    }
    return Ledger(trails, tuple(map(Entry, untrusted.values())))


def query(receipts: Iterable[Row], job: Job, repository: str | None, last: int) -> Query:
    newest: deque[Row] = deque(maxlen=last)
    total = 0

    def chosen() -> Iterator[Row]:
        nonlocal total
        for row in receipts:
            if job.owns(row) and repository in (None, row["repository"].lower()):
                total += 1
                newest.append(row)
                yield row

    trails = read_ledger(chosen(), job).trails
    return Query(total, tuple(map(Entry, newest)), tuple(trails.values()))


def _entry(rows: Mapping[str, Row], kind: str) -> Entry | None:
    return Entry(rows[kind]) if kind in rows else None
