"""After failures: how long a job waits for its next attempt, and a worker kind for its next trial."""

from collections.abc import Collection
from datetime import datetime, timedelta

from attrs import field, frozen

from .._config import QueueSettings
from .._tasks import Setback
from .._wire import OPTIONAL

DELAY_FACTOR_MAX = 30
PAUSE_FACTOR_MAX = 12


@frozen
class FailedAttempt:
    """A failure of a task's `role`, which may yet prove to be its worker kind's fault."""

    task: str
    role: str


@frozen(kw_only=True)
class Breaker:
    """The failures in a row on one worker kind. It is open once they are of enough different tasks.

    Attributes:
        kind: The worker kind.
        failures: The attempts that failed since its last success, while it is not yet open.
        suspects: The other jobs that failed since then, which have no attempt to get back. Others go before them.
        paused_at: When its present pause began; None while it is not open.
        failed_trials: How many trials have failed since it opened.
        trial: The lease of the job that is its trial.
    """

    kind: str
    failures: tuple[FailedAttempt, ...] = field(default=(), metadata=OPTIONAL)
    suspects: tuple[FailedAttempt, ...] = field(default=(), metadata=OPTIONAL)
    paused_at: datetime | None = field(default=None, metadata=OPTIONAL)
    failed_trials: int = field(default=0, metadata=OPTIONAL)
    trial: str | None = field(default=None, metadata=OPTIONAL)

    @property
    def everyone(self) -> tuple[FailedAttempt, ...]:
        """All that have failed since its last success, each once."""
        return tuple(dict.fromkeys((*self.suspects, *self.failures)))


def delayed_until(setback: Setback, settings: QueueSettings, now: datetime) -> datetime | None:
    """None if it may be tried now."""
    end = setback.at + _doubled(settings.retry_seconds, setback.delays - 1, DELAY_FACTOR_MAX)
    return end if setback.delays and is_within(setback.at, end, now) else None


def next_trial_at(breaker: Breaker, settings: QueueSettings) -> datetime | None:
    """None unless it is open."""
    if breaker.paused_at is None:
        return None
    return breaker.paused_at + _doubled(settings.breaker_seconds, breaker.failed_trials, PAUSE_FACTOR_MAX)


def is_paused(breaker: Breaker, settings: QueueSettings, free_leases: Collection[str], now: datetime) -> bool:
    """An open breaker lets one trial through after each pause."""
    on_trial = breaker.trial is not None and breaker.trial not in free_leases
    if breaker.paused_at is None or (until := next_trial_at(breaker, settings)) is None:
        return False
    return on_trial or is_within(breaker.paused_at, until, now)


def is_within(start: datetime, end: datetime, now: datetime) -> bool:
    """If the clock has stepped back past the start of a wait, that is over: it must not last longer than it was set."""
    return start <= now < end


def _doubled(seconds: float, times: int, factor_max: int) -> timedelta:
    return timedelta(seconds=seconds * min(2 ** min(times, factor_max), factor_max))
