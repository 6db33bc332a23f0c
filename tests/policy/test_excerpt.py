import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wipgate.policy._excerpt import excerpt, excerpt_of_part

LONG_TEXTS = st.builds(str.__mul__, st.sampled_from(["a", 'é"', "\0", "😀"]), st.integers(0, 4000))
LONG_LISTS = st.builds(lambda count: list(range(count)), st.integers(0, 3000))
VALUES = st.recursive(
    st.none() | LONG_TEXTS | LONG_LISTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=5,
)


def restored(wire, value, part, notes):
    """What a reader has once it has asked for all that the notes name."""
    if part in {note["part"] for note in notes}:
        value, offset = type(value)(), 0
        while offset is not None:
            page = excerpt_of_part(wire, part, offset).unwrap()
            assert len(json.dumps(page)) <= 16_384
            assert page["returned"] == len(page["value"]) > 0
            value += inside(wire, page["value"], part, page.get("left_out", ()), offset)
            offset = page["next_offset"]
        return value
    return inside(wire, value, part, notes, 0)


def inside(wire, value, part, notes, offset):
    if isinstance(value, dict):
        return {key: restored(wire, each, f"{part}/{key}", notes) for key, each in value.items()}
    if isinstance(value, list):
        return [restored(wire, each, f"{part}/{index}", notes) for index, each in enumerate(value, offset)]
    return value


@settings(max_examples=30)
@given(st.fixed_dictionaries({"a": VALUES, "b": VALUES}))
def test_an_excerpt_fits_and_leads_to_all_that_it_left_out(wire):
    cut = excerpt(wire).unwrap()
    assert len(json.dumps(cut)) <= 16_384
    notes = cut.pop("left_out", ())
    assert restored(wire, cut, "", notes) == wire


def test_an_answer_of_exactly_the_limit_is_whole_and_one_more_byte_is_cut():
    text = "a" * (16_384 - len('{"a": ""}'))
    assert excerpt({"a": text}).unwrap() == {"a": text}
    assert excerpt({"a": text + "a"}).unwrap()["left_out"] == [
        {"part": "/a", "total": len(text) + 1, "offset": 0, "returned": 15_398}
    ]


def test_of_ten_thousand_rows_the_first_are_kept_or_else_the_latest():
    rows = [f"task-{number}" for number in range(10_000)]
    cut = excerpt({"old": rows, "new": rows}, latest=["/new"]).unwrap()
    count = len(cut["old"])
    assert count > 500
    assert (cut["old"], cut["new"]) == (rows[:count], rows[-count:])
    assert cut["left_out"] == [
        {"part": "/old", "total": 10_000, "offset": 0, "returned": count},
        {"part": "/new", "total": 10_000, "offset": 10_000 - count, "returned": count},
    ]


def test_the_least_is_one_item_and_the_beginning_of_each_text():
    cut = excerpt({"rows": [{str(key): "a" * 2000 for key in range(30)}] * 2}).unwrap()
    assert cut["rows"] == [{str(key): "a" * 126 for key in range(30)}]
    assert excerpt({str(key): key for key in range(2000)}).failure().code == "context_budget_exceeded"


def test_bytes_that_are_no_unicode_become_question_marks():
    assert excerpt({"path": "caf\udce9"}).unwrap() == {"path": "caf?"}


@pytest.mark.parametrize("part", ["", "/", "a", "x/a", "/b", "/a/0", "/a/2", "/a/-1", "/a/01", "/a/1/0"])
def test_a_part_must_be_a_list_or_a_text(part):
    assert excerpt_of_part({"a": [1, "text"]}, part, 0).failure().code == "invalid_part"


def test_a_page_past_the_end_is_empty():
    page = excerpt_of_part({"a": [1, "text"]}, "/a/1", 9).unwrap()
    assert page == {"part": "/a/1", "total": 4, "offset": 9, "returned": 0, "next_offset": None, "value": ""}


def test_what_a_later_page_leaves_out_is_named_by_its_place_in_the_whole():
    page = excerpt_of_part({"a": ["short", "a" * 20_000]}, "/a", 1).unwrap()
    assert [each["part"] for each in page["left_out"]] == ["/a/1"]


def test_a_short_list_is_whole_also_where_the_latest_are_kept():
    assert excerpt({"new": [1, 2]}, latest=["/new"]).unwrap() == {"new": [1, 2]}


def test_a_refusal_says_what_could_not_be_given():
    refusals = excerpt_of_part({}, "/a", 0), excerpt({str(key): key for key in range(2000)})
    assert [each.failure().message for each in refusals] == [
        "The answer has no list or text at '/a'. Take a part from left_out.",
        "The answer cannot be cut to 16,384 bytes.",
    ]
