"""A `Failure` that is unwrapped shows its cause, and is a `Failure` like any other."""

import pickle
import re

import pytest
from returns.primitives.exceptions import UnwrapFailedError
from returns.result import Failure, Result, Success

from wipgate.policy import parse_config
from wipgate.policy.tasks import Task, admit

from support import NOW, ROOT

FAILURES = {
    "pools.gpu: needs the key global\npools.tpu: needs the key global": lambda: parse_config(
        {"pools": {"gpu": {}, "tpu": {}}}
    ),
    "must be a mapping of sections": lambda: parse_config([]),
    "invalid_repository: ": lambda: admit(Task("t-1"), repository="no owner", now=NOW),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_unwrapping_shows_the_cause(cause):
    result = FAILURES[cause]()
    for each in (result, result.map(str), result.bind(Success), pickle.loads(pickle.dumps(result))):
        with pytest.raises(UnwrapFailedError, match=cause) as raised:
            each.unwrap()
        assert raised.value.halted_container is each


@pytest.mark.parametrize("make", FAILURES.values())
def test_it_compares_and_prints_as_a_plain_failure(make):
    ours = make()
    plain = Failure(ours.failure())
    assert (ours == plain, plain == ours, ours != plain, plain != ours) == (True, True, False, False)
    assert (repr(ours), hash(ours), isinstance(ours, Failure)) == (repr(plain), hash(plain), True)
    assert ours not in (Success(ours.failure()), Failure("another"))
    assert (ours.equals(plain), ours.equals(Failure("another"))) == (True, False)
    assert Result.do(value for value in ours) == plain


def test_no_rule_makes_a_silent_failure():
    sources = (path for part in ("policy", "adapters") for path in (ROOT / part).rglob("*.py"))
    assert [path.name for path in sources if re.search(r"return .*\bFailure\(", path.read_text())] == []
