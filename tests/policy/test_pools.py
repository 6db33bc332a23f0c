"""The rule of the pools, and the classification of builds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wipgate.policy import Refusal, parse_config, to_wire
from wipgate.policy._pools.rule import verdicts
from wipgate.policy.pools import Placement, PoolLimit, Run, classify, grant, pool_limits

POOLS = ["ci", "review"]
LIMITS = st.fixed_dictionaries(
    dict.fromkeys(POOLS, st.builds(PoolLimit, st.integers(1, 5), per_repository=st.none() | st.integers(1, 4)))
)
SHAPES = st.tuples(
    st.sampled_from(POOLS),
    st.sampled_from(["o/a", "o/b", "o/c"]),
    st.sampled_from([None, "x", "y"]),
    st.sampled_from([1, 1, 1, 2, 3]),
)


def run_of(name, pool, repository, lane, weight=1):
    return Run(name, pool, repository, lane=lane, weight=weight)


def some(prefix, least, most):
    shapes = st.lists(SHAPES, min_size=least, max_size=most)
    return shapes.map(lambda found: [run_of(f"{prefix}{number}", *shape) for number, shape in enumerate(found)])


# The holders may pass the limits, as after a lowering.
WORLDS = given(LIMITS, some("h", 0, 4), some("w", 4, 12))


def same_repository(run, other):
    return (run.pool, run.repository) == (other.pool, other.repository)


def same_lane(run, other):
    return same_repository(run, other) and run.lane is not None and run.lane == other.lane


def room_in_pool(limits, run, others):
    return run.weight + sum(each.weight for each in others if each.pool == run.pool) <= limits[run.pool].global_


def room_in_repository(limits, run, others):
    most = limits[run.pool].per_repository
    return most is None or run.weight + sum(each.weight for each in others if same_repository(run, each)) <= most


@WORLDS
def test_no_grant_passes_a_limit_or_shares_a_lane(limits, holders, waiters):
    grants = grant(limits, holders, waiters)
    started = [run for run in waiters if run.id in grants.started]
    assert sorted([*grants.started, *grants.waiting, *grants.refused]) == sorted(run.id for run in waiters)
    for run in started:
        others = [each for each in holders + started if each != run]
        passed = [each for each in waiters[: waiters.index(run)] if each.id in grants.waiting]
        assert room_in_pool(limits, run, others)
        assert room_in_repository(limits, run, others)
        assert not any(same_lane(run, each) for each in others + passed)


@WORLDS
def test_no_waiter_is_left_that_could_start(limits, holders, waiters):
    grants = grant(limits, holders, waiters)
    running = holders + [run for run in waiters if run.id in grants.started]
    left = [run for run in waiters if run.id in grants.waiting]
    assert grant(limits, running, left).started == ()
    for place, run in enumerate(left):
        earlier = [(each, grants.waiting[each.id]) for each in left[:place] if each.pool == run.pool]
        true = {
            "lane_busy": any(same_lane(run, each) for each in running + left[:place]),
            "repository_pool_limit": not room_in_repository(limits, run, running),
            "global_pool_limit": not room_in_pool(limits, run, running),
            "behind_earlier_run": any(
                why == "global_pool_limit" or (why == "repository_pool_limit" and same_repository(run, each))
                for each, why in earlier
            ),
        }
        assert true[grants.waiting[run.id]]


@WORLDS
def test_one_pool_never_affects_another(limits, holders, waiters):
    together = grant(limits, holders, waiters)
    for pool in POOLS:
        holding, waiting = ([run for run in runs if run.pool == pool] for runs in (holders, waiters))
        alone, ids = grant({pool: limits[pool]}, holding, waiting), {run.id for run in waiting}
        assert alone.started == tuple(each for each in together.started if each in ids)
        assert alone.waiting == {each: why for each, why in together.waiting.items() if each in ids}


@given(LIMITS, some("h", 0, 4), some("w", 4, 8), st.lists(SHAPES, min_size=1, max_size=3))
def test_every_waiter_starts_in_the_end_though_light_runs_keep_arriving(limits, holders, waiters, stream):
    first = {run.id for run in waiters}
    for step in range(200):
        grants = grant(limits, holders, waiters)
        holders = [*holders, *(run for run in waiters if run.id in grants.started)][1:]
        waiters = [run for run in waiters if run.id in grants.waiting]
        if not first & grants.waiting.keys():
            return
        waiters.append(run_of(f"n{step}", *stream[step % len(stream)][:3]))
    pytest.fail(f"starved: {first & grants.waiting.keys()}")


@WORLDS
def test_stopping_at_the_first_block_starts_the_same_runs(limits, holders, waiters):
    holders, waiters = ([run for run in runs if run.pool == "ci"] for runs in (holders, waiters))
    quick, whole = (
        [run for run, why in verdicts(limits["ci"], holders, waiters, until_blocked=early) if why is None]
        for early in (True, False)
    )
    assert quick == whole


def test_a_heavy_run_holds_back_its_repository_alone():
    waiters = [Run("heavy", "ci", "o/a", weight=2), Run("own", "CI", "O/A"), Run("other", "ci", "o/b")]
    grants = grant({"ci": PoolLimit(4, per_repository=2)}, [Run("holder", "ci", "o/a")], waiters)
    assert grants.started == ("other",)
    assert grants.waiting == {"heavy": "repository_pool_limit", "own": "behind_earlier_run"}


def test_a_run_that_can_never_fit_is_refused_and_holds_nobody_back():
    waiters = [
        Run("heavy", "ci", "o/a", lane="x", weight=3),
        Run("stray", "gpu", "o/a"),
        Run("light", "ci", "o/a", lane="x"),
    ]
    grants = grant({"ci": PoolLimit(4, per_repository=2)}, [], waiters)
    assert grants.started == ("light",)
    assert {run: why.code for run, why in grants.refused.items()} == {
        "heavy": "weight_over_limit",
        "stray": "unknown_pool",
    }


def test_room_is_kept_for_a_heavy_run_but_not_for_one_held_by_its_lane():
    waiters = [
        Run("same lane", "ci", "o/a", lane="x"),
        Run("other repository", "ci", "o/b", lane="x", weight=2),
        Run("heavy", "ci", "o/c", lane="y", weight=2),
        Run("after heavy", "ci", "o/c", lane="y"),
        Run("light", "ci", "o/d"),
    ]
    assert to_wire(
        grant({"CI": PoolLimit(5)}, [Run("h1", "ci", "o/a", lane="x"), Run("h2", "ci", "o/a")], waiters)
    ) == {
        "started": ["other repository"],
        "waiting": {
            "same lane": "lane_busy",
            "heavy": "global_pool_limit",
            "after heavy": "lane_busy",
            "light": "behind_earlier_run",
        },
        "refused": {},
    }


def test_holders_and_grants_add_up_to_a_repositorys_limit():
    holders, waiters = ([Run(name, "ci", "o/a") for name in names] for names in ("ab", "cde"))
    grants = grant({"ci": PoolLimit(9, per_repository=4)}, holders, waiters)
    assert (grants.started, grants.waiting) == (("c", "d"), {"e": "repository_pool_limit"})


@pytest.mark.parametrize(("weights", "judged"), [([1, 1, 1], 2), ([1, 2, 1], 2), ([2, 1], 1)])
def test_a_queue_is_read_only_until_nobody_else_can_start(weights, judged):
    waiters = [Run(str(place), "ci", "o/a", weight=weight) for place, weight in enumerate(weights)]
    assert len(list(verdicts(PoolLimit(2), [], waiters, until_blocked=True))) == judged
    assert len(list(verdicts(PoolLimit(2), [], waiters))) == len(waiters)


@pytest.mark.parametrize(
    ("pool", "weight", "code", "message"),
    [
        ("tpu", 1, "unknown_pool", "There is no pool 'tpu'; there are ci, gpu, db."),
        ("ci", 0, "invalid_weight", "A weight is a whole number from 1, not 0."),
        ("ci", True, "invalid_weight", "A weight is a whole number from 1, not true."),
        ("ci", 5, "weight_over_limit", "A run of weight 5 can never fit the pool ci, which gives one at most 4."),
        ("gpu", 3, "weight_over_limit", "A run of weight 3 can never fit the pool gpu, which gives one at most 2."),
        ("db", 2, "weight_over_limit", "A run of weight 2 can never fit the pool db, which gives one at most 1."),
    ],
)
def test_a_run_that_can_never_fit_is_told_why(pool, weight, code, message):
    limits = {"ci": PoolLimit(4), "gpu": PoolLimit(4, per_repository=2), "db": PoolLimit(1, per_repository=3)}
    assert grant(limits, [], [Run("r", pool, "o/a", weight=weight)]).refused == {"r": Refusal(code, message)}


TARGET = {"trigger": {"onPullRequestTarget": True}}
BUILDS = parse_config({"builds": {"default": TARGET, "review": TARGET, "test": None}}).unwrap().builds
GIVE_BRANCH = "A CI build's lane is its branch, so name the branch"


@pytest.mark.parametrize(
    ("name", "branch", "request_", "placed"),
    [
        ("review", "fix", 1, Placement("review", "pull-request-target:1@review")),
        ("review", None, 2**63 - 1, Placement("review", f"pull-request-target:{2**63 - 1}@review")),
        ("review", None, "fix", Placement("review", "pull-request-target:fix@review")),
        ("review", "main", None, Placement("ci", "main")),
        ("test", "fix", 7, Placement("ci", "fix")),
        ("test", "main", "fix", Placement("ci", "main")),
        ("test", None, "fix", Placement("ci", "fix")),
    ],
)
def test_only_a_review_definition_run_for_a_pull_request_is_a_review(name, branch, request_, placed):
    assert classify(BUILDS, name, branch=branch, pull_request=request_).unwrap() == placed


def test_the_default_build_needs_no_definition():
    assert classify(None, "default", branch="main").unwrap() == Placement("ci", "main")


@pytest.mark.parametrize(
    ("name", "branch", "request_", "code", "message"),
    [
        ("test", None, 7, "branch_required", f"{GIVE_BRANCH}."),
        ("review", None, None, "branch_required", f"{GIVE_BRANCH}, or a pull request for a review."),
        ("test", "a:7@review", None, "invalid_branch", "The branch 'a:7@review' is no name that git allows."),
        ("review", None, "a b", "invalid_branch", "The branch 'a b' is no name that git allows."),
        ("test", "fix", 0, "invalid_pull_request", "A pull request's number is from 1, not 0."),
        ("test", "fix", 2**63, "invalid_pull_request", f"A pull request's number is from 1, not {2**63}."),
        ("review", None, True, "invalid_pull_request", "A pull request's number is from 1, not true."),
        ("reveiw", None, 7, "unknown_build", "There is no build 'reveiw'; there are default, review, test."),
    ],
)
def test_a_build_that_has_no_lane_is_refused(name, branch, request_, code, message):
    assert classify(BUILDS, name, branch=branch, pull_request=request_).failure() == Refusal(code, message)


def test_a_refusal_lists_at_most_twenty_pools_or_builds():
    names = ["default", *"abcdefghijklmnopqrstuvwxyz"]
    no_pool = grant(dict.fromkeys(names, PoolLimit(1)), [], [Run("r", "gpu", "o/a")]).refused["r"]
    no_build = classify(dict.fromkeys(names, BUILDS["test"]), "lint").failure()
    assert {each.message.partition("; ")[2] for each in (no_pool, no_build)} == {f"there are {', '.join(names[:20])}."}


def test_the_built_in_pools_have_defaults():
    assert pool_limits(parse_config({}).unwrap()) == {"ci": PoolLimit(1), "review": PoolLimit(2, per_repository=1)}


def test_each_key_sets_its_own_limit():
    executor = {
        "maxConcurrent": 8,
        "maxConcurrentPerRepository": 3,
        "maxConcurrentPullRequestTargets": 5,
        "maxConcurrentPullRequestTargetsPerRepository": 4,
    }
    pools = {"GPU": {"global": 4, "per_repository": 2}, "deploy": {"global": 1}}
    assert pool_limits(parse_config({"executor": executor, "pools": pools}).unwrap()) == {
        "ci": PoolLimit(8, per_repository=3),
        "review": PoolLimit(5, per_repository=4),
        "gpu": PoolLimit(4, per_repository=2),
        "deploy": PoolLimit(1),
    }
