"""A caller's own mistake is a ValueError that names it, and never a wrong answer."""

from datetime import datetime
from pathlib import Path

import pytest

from wipgate.policy import Snapshot, decide_capacity
from wipgate.policy.readiness import Reading
from wipgate.policy.tasks import Inputs, Task, admit

from support import NOW
from support.records import refused

ONE = Snapshot.of([("1", "acme/api", False)])


@pytest.mark.parametrize(
    "call",
    [
        lambda: Snapshot.of([(1, "acme/api", False)]),
        lambda: ONE.with_started(1, repository="acme/api"),
        lambda: decide_capacity(ONE, None, task=1, repository="acme/api", now=NOW),
    ],
)
def test_a_number_for_a_task(call):
    with pytest.raises(ValueError, match=r"^A task's name is text, not 1\.$"):
        call()


@pytest.mark.parametrize("key", ["after", "specialists", "exclude_kinds"])
def test_one_name_for_a_list(key):
    with pytest.raises(ValueError, match=r"^Give a list, not the single value 'dep'\.$"):
        Inputs(**{key: "dep"})
    with pytest.raises(ValueError, match="Give a list"):
        Inputs(**{key: Path("dep")})
    assert getattr(Inputs(**{key: ["dep"]}), key) == ("dep",)


def test_a_reading_without_a_zone():
    with pytest.raises(ValueError, match="zone"):
        Reading("swift", 1, datetime.fromisoformat("2027-01-01T00:00"))


def test_an_unknown_profile_is_refused():
    found = admit(Task("t"), repository="acme/api", now=NOW, inputs=Inputs(profile="quick"))
    assert found == refused("invalid_input", "The profile must be full, bounded or reviewed, not 'quick'.")
