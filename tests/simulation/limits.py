"""The limits in force, as plain numbers and as a configuration."""

from dataclasses import dataclass, field
from datetime import timedelta

from .world import REPOSITORIES
from support import limits

KINDS = ("quick", "deep")


@dataclass
class Limits:
    """Tasks have (in flight, integration), pools (overall, per repository), and exceptions their end."""

    overall: tuple
    repositories: dict
    pools: dict
    exceptions: dict = field(default_factory=dict)
    budgets: list = field(default_factory=list)
    queue: dict = field(default_factory=dict)

    def of(self, repository):
        return self.repositories.get(repository) or self.repositories.get("*")

    def fits(self, pool, weight):
        return pool in self.pools and weight <= min(self.pools[pool])

    def document(self, folder):
        exceptions = [
            {"task": task, "until": until.isoformat(), "reason": "Urgent."} for task, until in self.exceptions.items()
        ]
        (builds, builds_each), (reviews, reviews_each) = self.pools["ci"], self.pools["review"]
        return limits(
            *self.overall,
            repositories=self.repositories,
            exceptions=exceptions,
            worker_kinds=[{"name": kind} for kind in KINDS],
            executor={
                "maxConcurrent": builds,
                "maxConcurrentPerRepository": builds_each,
                "maxConcurrentPullRequestTargets": reviews,
                "maxConcurrentPullRequestTargetsPerRepository": reviews_each,
            },
            pools={
                name: {"global": overall, "per_repository": each}
                for name, (overall, each) in self.pools.items()
                if name not in ("ci", "review")
            },
            freshness_receipts_path=str(folder / "receipts.jsonl"),
        )


def draw_limits(world, tasks):
    upto, now = world.random.randint, world.clock()
    return Limits(
        (upto(1, 5), upto(1, 3)),
        {name: (upto(1, 3), upto(1, 2)) for name in (*REPOSITORIES, "*") if world.chance(0.35)},
        {name: (upto(1, 4), upto(1, 3)) for name in ("ci", "review", "gpu") if name != "gpu" or world.chance(0.8)},
        {name: now + timedelta(seconds=world.pick(-60, 30, 3600)) for name in tasks if world.chance(0.15)},
    )
