"""What counts as a name, and how someone else's value stands in a message."""

import pytest

from wipgate.policy import Refusal
from wipgate.policy._names import (
    branch_problem,
    commit_problem,
    label_problem,
    line_problem,
    name_problem,
    repository_name,
    repository_problem,
    require_repository,
    role_of,
    role_problem,
    task_name,
)
from wipgate.policy._refusal import shown

OWNER_NAME = "must be owner/name, each part made of letters, digits, '_', '.' and '-'"
RULES = {
    line_problem: {
        None: ["x", " spaced ", "é" * 256],
        "must be text, not 7": [7],
        "must not be blank": ["", " \t"],
        "must be one line": ["a\nb", "a\n", "a\u2028b"],
        "must have no NUL character": ["a\0"],
        "must be valid Unicode": ["\ud800"],
        "must be at most 512 bytes, not 513": ["é" * 256 + "x"],
    },
    name_problem: {
        None: ["two words", "é" * 512],
        "must be text, not null": [None],
        "must not be blank": ["", " "],
        "must have no space around it": [" t", "t "],
        "must be at most 1,024 bytes, not 1,026": ["é" * 513],
    },
    label_problem: {None: ["x" * 128], "must be at most 128 bytes, not 129": ["x" * 129]},
    repository_problem: {
        None: ["Acme/Elm.JS", "a_b/.github", "a/git", "a/" + "b" * 510],
        OWNER_NAME: ["acme", "acme/elm ", "a/b/c", "https://x/a/b", "../elm", "acme/.", "acme/é", "a/b\n", 7],
        "must be at most 512 characters": ["a/" + "b" * 511],
        "must not end in .git; write 'acme/elm'": ["acme/elm.git", "acme/elm.GIT"],
    },
    branch_problem: {
        None: ["main", "feature/é+1.2"],
        "must not be blank": [""],
        "is no name that git allows": ["a b", "a..b", *(f"a{each}" for each in "~^:?*[\\\x7f")],
    },
    commit_problem: {
        None: ["a1" * 20, "a1" * 32],
        "must be a whole commit id, in lower case": ["a1b2c3d", "A1" * 20, "a" * 41, "main", None],
    },
    role_problem: {
        None: ["reviewer", "reviewer#API.v2", "x" * 64],
        "must be a word such as reviewer, or one with a label such as reviewer#api": [
            "two words",
            "a#",
            "x" * 65,
            "",
            7,
        ],
    },
}


@pytest.mark.parametrize("rule", RULES)
def test_each_kind_of_name_is_taken_or_refused_with_its_cause(rule):
    expected = {name: problem for problem, names in RULES[rule].items() for name in names}
    assert {name: rule(name) for name in expected} == expected


def test_a_repository_is_compared_in_lower_case_and_a_task_as_written():
    assert repository_name("Acme/Elm.JS").unwrap() == require_repository("Acme/Elm.JS") == "acme/elm.js"
    assert task_name("Fix 7").unwrap() == "Fix 7"


def test_a_refusal_names_the_kind_the_name_and_the_cause():
    assert task_name("t ").failure() == Refusal("invalid_task_name", "The task name 't ' must have no space around it.")
    assert repository_name("elm").failure() == Refusal("invalid_repository", f"The repository 'elm' {OWNER_NAME}.")


def test_a_programs_own_bad_repository_raises():
    with pytest.raises(ValueError, match=rf"^The repository 'elm' {OWNER_NAME}\.$"):
        require_repository("elm")


def test_a_seat_counts_as_its_role():
    assert [role_of(seat) for seat in ("reviewer", "reviewer#api", "reviewer#a#b")] == ["reviewer"] * 3


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"password": "x"}, "a mapping"),
        ([1], "a list"),
        ((), "a list"),
        (None, "null"),
        (True, "true"),
        (False, "false"),
        (1, "1"),
        (2.0, "2.0"),
        ("2", "'2'"),
        ("a\x1b\n", r"'a\x1b\n'"),
        ("x" * 58, "'" + "x" * 58 + "'"),
        ("x" * 59, "'" + "x" * 56 + "..."),
        (2**256 - 1, str(2**256 - 1)[:57] + "..."),
        (2**256, "a huge number"),
    ],
)
def test_a_value_is_shown_in_at_most_sixty_characters(value, words):
    assert shown(value) == words
