"""Inputs that are nearly right. FUZZ_SCALE=50 runs fifty times as many cases."""

import copy
import os
from functools import reduce
from operator import getitem

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

TIMES = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2027-01-05t24:00z", "2020-01-05T10:00:00Z"]
ODD = [None, True, 0, -1, 2**63, 10**400, 1e308, float("inf"), float("nan"), [], {}, [[]], [None], {"": {}}, *TIMES]
WORDS = ["", " ", "\0", "\ud800", "\x1b[2J", "[/b]", "~x", "²", "a/b", "*", "x" * 5000]
VALUES = st.sampled_from(ODD + WORDS) | st.text(max_size=5) | st.integers()
SYNTAX = [
    *"\n\t\0\"'#&*,-.:=[]{}|\\%@/?;<> ",
    "<<: ",
    "&a ",
    "*a",
    "!!int ",
    "!!set ",
    "!!float ",
    "\\ud800",
    "9" * 5000,
]


def fuzz(cases):
    return settings(
        max_examples=cases * int(os.environ.get("FUZZ_SCALE", 1)),
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )


@st.composite
def mistyped(draw, *samples):
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        at, piece = draw(st.integers(0, len(text))), draw(st.sampled_from(SYNTAX + WORDS) | st.text(max_size=2))
        text = text[:at] + piece + text[at + draw(st.integers(0, 4)) :]
    return text


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(child, (*path, key))


@st.composite
def damaged(draw, document):
    """Random data would fail at the first key, so a good document gets a fault or two."""
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 2))):
        if not (choices := list(places(document))):
            break
        *path, key = draw(st.sampled_from(choices))
        parent = reduce(getitem, path, document)
        if draw(st.integers(0, 5)) == 5:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(draw(VALUES))
    return document
