"""The one way to wait: look, listen, and look again at each ring, until the answer is final or the time is over."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from wipgate.policy._tasks import ANYTHING, Topics
from wipgate.policy._time import age_seconds, check_timeout

from .._system.background import deadline_after
from .._system.waiters import TaskBell
from .protocol import LOOK_AGAIN_SECONDS, Store
from .retry import AT_FIRST, WHILE_WAITING, Patience, Rest, jittered, just_sleep, retrying

T = TypeVar("T")
U = TypeVar("U")

CROWD = 40


class Seen(NamedTuple, Generic[T]):
    """What one look has found.

    Attributes:
        answer: What the caller gets, if this look is the last.
        due_seconds: How soon time alone may change it, which may be never. None if it is final.
        topics: The changes in the store that may do so.
    """

    answer: T
    due_seconds: float | None = None
    topics: Topics = ANYTHING


class Wait(Generic[T]):
    """One caller's wait. It never listens or sleeps between looks: `answers` does that, or an event loop.

    The first look bears with the store as `at_first` says, and the others as `then` does. `unless` and `rest` are those
    of `retrying`.
    """

    seen: Seen[T]

    def __init__(
        self,
        look: Callable[[], Seen[T]],
        timeout: float | None,
        *,
        at_first: Patience = AT_FIRST,
        then: Patience = WHILE_WAITING,
        unless: Callable[[], bool] = lambda: False,
        rest: Rest = just_sleep,
    ) -> None:
        self._look, self._deadline = look, deadline_after(timeout)
        self._patience, self._then, self._unless, self._rest = at_first, then, unless, rest
        self.is_over = False

    def look(self) -> T:
        self.seen, self._patience = self.retrying(self._look), self._then
        self.is_over = self.seen.due_seconds is None or self.seconds_left() <= 0
        return self.seen.answer

    def retrying(self, call: Callable[[], U]) -> U:
        return retrying(call, self._patience, self._deadline, unless=self._unless, rest=self._rest)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def seconds_to_sleep(self, crowd: int) -> float:
        """Until the next look, unless it is rung. Among many each looks less often, and someone always soon."""
        usual = LOOK_AGAIN_SECONDS if crowd <= CROWD else jittered(LOOK_AGAIN_SECONDS * crowd / CROWD)
        return min(usual, self.seen.due_seconds or 0, self.seconds_left())


# Within it a bell listens. It gives the call that sleeps until a ring or the next look.
Listening = AbstractContextManager[Callable[[], object]]


def answers(wait: Wait[T], listening: Listening) -> Generator[T, None, None]:
    """Of each look. One who need not wait never listens."""
    yield wait.look()
    if not wait.is_over:
        with listening as sleep:
            while not wait.is_over:
                sleep()
                yield wait.look()


def last_answer(wait: Wait[T], listening: Listening) -> T:
    # An interrupt between two looks must not leave the bell in its line.
    with closing(answers(wait, listening)) as all_answers:
        return deque(all_answers, maxlen=1).pop()


@contextmanager
def for_tasks(
    store: Store, wait: Wait[Any], on_listen: Callable[[TaskBell], object] = lambda _: None
) -> Iterator[Callable[[], None]]:
    """Listening for a change of tasks."""

    def sleep() -> None:
        bell.aim(wait.seen.topics)
        if (seconds := wait.seconds_to_sleep(bell.crowd())) > 0:
            bell.wait(seconds)

    with closing(wait.retrying(store.listen_for_tasks)) as bell:
        on_listen(bell)
        # So a look follows at once, and no change falls between the last look and the listening.
        bell.ring()
        yield sleep


def ask(store: Store, look: Callable[[], Seen[T]], *, wait: bool, timeout: float | None) -> T:
    """Look once, or wait as the caller's `wait` and `timeout` say."""
    check_timeout(timeout)
    if not wait and timeout is None:
        return look().answer
    waiting = Wait(look, timeout)
    return last_answer(waiting, for_tasks(store, waiting))


def seconds_until(times: Iterable[datetime | None], now: datetime) -> float:
    return min((age_seconds(now, time) for time in times if time), default=math.inf)
