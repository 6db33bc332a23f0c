from wipgate.policy._queue import JobResult, parse_result


def with_keys(count):
    return parse_result({"tokens": 7} | {f"own{number}": number for number in range(count - 1)})


def test_a_result_may_have_a_thousand_keys():
    assert with_keys(1000).unwrap() == JobResult(tokens=7)


def test_one_more_is_refused():
    refusal = with_keys(1001).failure()
    assert (refusal.code, refusal.message) == ("invalid_result", "The result has 1,001 keys; the most is 1,000.")
