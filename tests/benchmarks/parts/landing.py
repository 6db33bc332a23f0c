"""What landing costs in agent runs and CI runs, counted on a model forge, and how the rule grows."""

from functools import partial

from attrs import evolve
from harness import Row, interleaved, relative, sized, ten_times

from wipgate.policy.landing import decide

from support.landing import GREEN, Lander


def each_alone(tasks, reading, settings, **rest):
    """The naive policy: no request knows of another, so all are repaired or updated after each merge."""
    tireless = (evolve(task, landing=evolve(task.landing, base_merges=())) for task in tasks)
    return [plan for task in tireless for plan in decide([task], reading, settings, **rest)]


class OneMergeAtATime(Lander):
    """As under the claim of a repository's merge: the others are judged again after it."""

    def do(self, name, action):
        if self.forge.base[-1] == action.base_head:
            super().do(name, action)


def landed(count, files, rule):
    lander = OneMergeAtATime(evolve(GREEN, max_rounds=count), rule=rule)
    for name in map(str, range(count)):
        lander.open(name, files(name))
    lander.forge.end_ci()
    lander.run()
    assert not lander.in_flight
    return lander


def counted(work, count, floor, floor_count, at_most):
    ratio = f"{count / floor_count:.2f}x"
    return Row(work, f"{floor}: {floor_count}", str(count), "", ratio, str(at_most), count <= at_most)


def bench_runs(_):
    """The runs are counted on a model forge. The floor is the same rule, asked about each request alone."""
    ours, naive = (landed(10, lambda name: {"shared": name}, rule).agent_runs for rule in (decide, each_alone))
    yield counted(
        "Agent runs to land 10 requests that conflict in one file", ours, "repairing all after each merge", naive, 9
    )
    ours, naive = (landed(20, lambda name: {name: name}, rule).forge.ci_runs for rule in (decide, each_alone))
    yield counted(
        "CI runs to merge 20 green requests, each tested on the newest base",
        ours,
        "updating all after each merge",
        naive,
        39,
    )


def deciding(count):
    """A quarter each conflict in one file, have failed, have been asked for changes, and wait to be merged."""
    lander = Lander()
    for number in range(count):
        lander.open(name := str(number), [{"shared": name}, {name: "bug"}, None, None][number % 4])
        if number % 4 == 2:
            lander.forge.review(name, "maintainer", "changes_requested", lander.now)
    lander.forge.push_base(lander.forge.change(lander.forge.base[-1], {"shared": "moved"}))
    lander.forge.end_ci()
    return partial(lander.plans, lander.read())


def bench_rule(_):
    """`decide` on the requests of `deciding`. A sample of the floor is the mean of ten calls.

    Samples: 15.
    """
    many, few = interleaved(deciding(sized(1000)), ten_times(deciding(sized(100))), rounds=15)
    yield relative(
        "The landing rule with 1,000 open requests", many, "with 100", [each / 10 for each in few], at_most=12
    )
