"""`with` blocks that let go of what they hold, wherever an interrupt lands.

Ctrl-C, or an alarm's exception, can be raised on the last line of `__enter__` or the first of `__exit__`, where no
`finally` covers it. A finalizer of the manager is no help, since a traceback keeps the manager alive. But a `with`
statement looks `__exit__` up before it enters, and drops it however it ends. So each statement gets an `__exit__` of
its own, and one that is dropped before it has returned calls `_release`.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import ContextDecorator
from functools import partial, wraps
from typing import Any, Generic, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
Exit = TypeVar("Exit", bound=Callable[..., None])


def releasing(exit: Exit) -> Exit:
    """For the `__exit__` of a class that has `_entered`, and a `_release` that is safe at any stage, and twice."""
    return cast("Exit", _Releasing(exit))


class _Releasing:
    def __init__(self, exit: Callable[..., None]) -> None:
        self._exit = exit

    def __get__(self, manager: Any, owner: type | None = None) -> Callable[..., None]:
        if manager is None:
            return self._exit
        watch: list[object] = []
        exit = partial(self._call, manager, watch)
        # A later look, such as a debugger's, must not end the block.
        if not manager._entered:
            watch.append(weakref.ref(exit, lambda _: manager._release()))
        return exit

    def _call(self, manager: object, watch: list[object], *raised: object) -> None:
        self._exit(manager, *raised)
        watch.clear()


class Block(ABC, Generic[T]):
    """Serves one `with` statement."""

    _entered = False

    @abstractmethod
    def _begin(self) -> T:
        """Take what the block needs. Note each thing for `_release` before taking it."""

    def _end(self, error: BaseException | None) -> None:
        """The body is over, or `_begin` has failed. An interrupt may skip this."""

    @abstractmethod
    def _release(self) -> None:
        """Let go of whatever is held. If this is interrupted, it is called again."""

    def __enter__(self) -> T:
        self._entered = True
        try:
            return self._begin()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise

    @releasing
    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self._end(error)
        finally:
            self._release()


class Finally(Block[None]):
    """Makes a call when the block ends. The call must be safe at any stage, and twice."""

    def __init__(self, call: Callable[[], object]) -> None:
        self._call = call

    def _begin(self) -> None:
        pass

    def _release(self) -> None:
        self._call()


class Held(Block[T], ContextDecorator):
    def __init__(self, generate: Callable[[], Iterator[T]]) -> None:
        self._generate = generate
        self._generator = cast("Generator[T, None, None]", generate())

    def _begin(self) -> T:
        return next(self._generator)

    def _release(self) -> None:
        self._generator.close()

    def _recreate_cm(self) -> "Held[T]":
        """As a decorator, it serves each call anew."""
        return Held(self._generate)


def holding(generate: Callable[P, Iterator[T]]) -> Callable[P, Held[T]]:
    """Like `contextmanager`, for a generator that yields within blocks. It is closed, and never told of an error."""

    @wraps(generate)
    def hold(*args: P.args, **kwargs: P.kwargs) -> Held[T]:
        return Held(partial(generate, *args, **kwargs))

    return hold
