"""Values to plain data, and back with nothing coerced."""

import json
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

import pytest
from attrs import field, frozen

from wipgate.policy import Refusal, Snapshot, _wire, from_wire, to_wire
from wipgate.policy._wire import OPTIONAL, UNWRITTEN

from support import NOW


class Colour(StrEnum):
    RED = "red"


@frozen
class Sample:
    global_: int
    share: float
    ok: bool
    name: str = field(metadata={"wire": "fullName"})
    colour: Colour
    at: datetime
    tags: tuple[str, ...]
    pair: tuple[str, int]
    counts: Sequence[int] = field(default=(), metadata=OPTIONAL)
    note: str | None = None
    cache: int = field(default=0, eq=False, metadata=UNWRITTEN)


@frozen
class Letter:
    text: str

    def _wrap(self, fields):
        return {"data": fields}

    @staticmethod
    def _unwrap(wire):
        return wire["data"]


SAMPLE = Sample(1, 0.5, True, "x", Colour.RED, NOW, ("a", "b"), ("c", 2), cache=7)
WIRE = {
    "global": 1,
    "share": 0.5,
    "ok": True,
    "fullName": "x",
    "colour": "red",
    "at": "2027-01-05T12:00:00+00:00",
    "tags": ["a", "b"],
    "pair": ["c", 2],
    "note": None,
}


@pytest.fixture(autouse=True)
def new_converter(monkeypatch):
    """A converter keeps the hooks that it has made, so each test starts with one that has none."""
    monkeypatch.setattr(_wire, "_CONVERTER", _wire._make_converter())


def test_a_value_becomes_plain_data_and_comes_back():
    assert json.loads(json.dumps(to_wire(SAMPLE))) == WIRE
    assert [type(to_wire(SAMPLE)[key]) for key in ("colour", "tags")] == [str, list]
    assert to_wire(("a", Colour.RED)) == ["a", "red"]
    assert from_wire(WIRE, Sample).unwrap() == SAMPLE


def test_an_optional_field_is_written_once_it_is_set():
    value = from_wire(WIRE | {"counts": [3]}, Sample).unwrap()
    assert (value.counts, to_wire(value)["counts"]) == ((3,), [3])


def test_a_whole_number_is_a_float_and_a_later_versions_key_is_ignored():
    assert repr(from_wire(WIRE | {"share": 1, "later": 1}, Sample).unwrap().share) == "1.0"


def test_a_value_may_have_an_envelope():
    assert to_wire(Letter("x")) == {"data": {"text": "x"}}
    assert from_wire({"data": {"text": "x"}}, Letter).unwrap() == Letter("x")


@pytest.mark.parametrize(
    ("wire", "cause"),
    [
        ([], "expected a mapping, not a list"),
        ({}, "the key 'global' is missing"),
        (WIRE | {"global": True}, "expected int, not true"),
        (WIRE | {"global": 2.0}, "expected int, not 2.0"),
        (WIRE | {"share": "1"}, "expected float, not '1'"),
        (WIRE | {"share": 10**400}, "int too large to convert to float"),
        (WIRE | {"ok": 1}, "expected bool, not 1"),
        (WIRE | {"fullName": None}, "expected str, not null"),
        (WIRE | {"colour": "blue"}, "'blue' is not a valid Colour"),
        (WIRE | {"at": "2027-01-05T12:00"}, "expected a time with an offset, not '2027-01-05T12:00'"),
        (WIRE | {"tags": "main"}, "expected a list, not 'main'"),
        (WIRE | {"tags": [1]}, "expected str, not 1"),
        (WIRE | {"counts": {}}, "expected a list, not a mapping"),
    ],
)
def test_data_of_another_shape_is_refused_and_never_coerced(wire, cause):
    assert from_wire(wire, Sample).failure() == Refusal("invalid_wire_form", f"This is no Sample: {cause}.")


def test_money_is_read_only_from_plain_text():
    assert from_wire("1.50", Decimal).unwrap() == Decimal("1.5")
    for wire in (1.5, "1e3", "-1"):
        assert (
            from_wire(wire, Decimal).failure().message == f"This is no Decimal: expected money as text, not {wire!r}."
        )


def test_a_snapshot_is_its_tasks_in_order():
    snapshot, wire = (
        Snapshot.of([("b", "Acme/API", False), ("a", None, True)]),
        [["a", None, True], ["b", "acme/api", False]],
    )
    assert to_wire(snapshot) == wire
    assert from_wire(wire, Snapshot).unwrap() == snapshot


def test_a_damaged_snapshot_is_never_read_as_an_empty_one():
    assert from_wire({}, Snapshot).failure().message == "This is no Snapshot: expected a list, not a mapping."


@pytest.mark.parametrize("task", ["abc", ["a", None], [["a"], None, True], ["a", 7, True], ["a", None, "false"]])
def test_a_snapshot_with_a_damaged_task_is_refused(task):
    cause = "expected each task as [name, repository or null, in integration]"
    assert from_wire([task], Snapshot).failure().message == f"This is no Snapshot: {cause}."


@frozen
class Allowance:
    amount: Decimal | int


@pytest.mark.parametrize(("amount", "wire"), [(5, 5), (Decimal("2.5"), "2.5")])
def test_an_amount_is_a_whole_number_or_else_money_as_text(amount, wire):
    assert to_wire(amount) == wire
    assert from_wire({"amount": wire}, Allowance).unwrap() == Allowance(amount)
