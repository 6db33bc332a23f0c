"""A forge's replies are read strictly, and an error names the field without its value."""

import pytest

from wipgate.adapters import WipgateError
from wipgate.adapters._forge.gitea import read_pull_request

SIDE = {"ref": "work", "repo_id": 1}
ROW = {"number": 1, "state": "open", "title": "Work", "merged": False, "head": SIDE, "base": SIDE}
ROW |= {"created_at": "2024-03-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([], "it is no mapping"),
        ({}, "its number is missing"),
        (ROW | {"number": True}, "its number is of the wrong type"),
        (ROW | {"merged": "false"}, "its merged is of the wrong type"),
        (ROW | {"title": None}, "its title is of the wrong type"),
        (ROW | {"head": None}, "its head is of the wrong type"),
        (ROW | {"base": {"repo_id": "secret"}}, "its base.repo_id is of the wrong type"),
        (ROW | {"created_at": "secret"}, "its created_at is no time with an offset"),
        (ROW | {"merged": True}, "its merged_at is missing"),
        (ROW | {"state": "closed"}, "its closed_at is missing"),
        (ROW | {"head": SIDE | {"ref": "refs/pull/1/head"}}, "its head.label is missing"),
    ],
)
def test_a_bad_field_is_named(row, cause):
    with pytest.raises(WipgateError) as caught:
        read_pull_request(row)
    assert str(caught.value) == f"The forge's reply is not what its API gives: {cause}."


def test_a_field_that_the_row_does_not_need_may_hold_anything():
    placeholders = {"merged_at": "", "closed_at": 0, "draft": "no", "head": SIDE | {"label": 0}}
    assert read_pull_request(ROW | placeholders) == read_pull_request(ROW)
