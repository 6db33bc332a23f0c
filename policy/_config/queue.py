"""The section `task_queue`: how often a job is tried, and when a worker kind is paused."""

from attrs import asdict, frozen

from .node import Node

SECONDS_MAX = 86_400


@frozen(kw_only=True)
class QueueSettings:
    """The section `task_queue`. It holds at once for all tasks, also those in flight.

    Attributes:
        max_attempts: After so many failures of one job in a row, its task is escalated.
        retry_seconds: The delay after a first failure. It doubles with each further one, up to 30 times this.
        breaker_tasks: When jobs of so many tasks fail in a row on one worker kind, that kind is paused.
        breaker_seconds: The first pause. It doubles with each failed trial, up to 12 times this.
    """

    max_attempts: int = 3
    retry_seconds: float = 10.0
    breaker_tasks: int = 3
    breaker_seconds: float = 300.0


def read_queue(node: Node) -> QueueSettings:
    node.record([], asdict(default := QueueSettings()))

    def count(key: str) -> int:
        return node[key].threshold() if node[key].present else int(getattr(default, key))

    def seconds(key: str) -> float:
        return node[key].seconds(SECONDS_MAX, zero=True) if node[key].present else float(getattr(default, key))

    return QueueSettings(
        max_attempts=count("max_attempts"),
        retry_seconds=seconds("retry_seconds"),
        breaker_tasks=count("breaker_tasks"),
        breaker_seconds=seconds("breaker_seconds"),
    )
