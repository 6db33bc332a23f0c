from typing import TYPE_CHECKING, Any, TypeVar

from returns.result import Failure, Result

from wipgate.policy import Refusal

if TYPE_CHECKING:
    from wipgate.policy._tasks import Step

T = TypeVar("T")


class WipgateError(Exception):
    """The base of all that wipgate raises, but for a `ValueError` on a caller's own mistake.

    Attributes:
        code: Stable, for programs, such as `unknown_task`. The message is for people, and may change.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, str(self)), self.__dict__


class InputError(WipgateError):
    """A file, a name or a request was refused. Nothing was changed, and the message names the way out."""


class StoreError(WipgateError):
    """The store cannot be read or written. `code` says why, such as `store_busy` or `store_unreachable`."""


class _NotStarted(WipgateError):
    def __init__(self, code: str, message: str, step: "Step | None" = None) -> None:
        super().__init__(code, message)
        self.step = step


class MustWait(_NotStarted):
    """The work may not start now, so a `with` block cannot be entered.

    Attributes:
        code: The reason, such as `global_in_flight_limit`.
        step: The whole answer, for a task; None for a run.
    """


class NothingToStart(_NotStarted):
    """The job is out already, or the task has no more. Waiting will not change that.

    Attributes:
        code: The reason, such as `task_complete`.
        step: The whole answer.
    """


def accepted(result: Result[T, Refusal]) -> T:
    if isinstance(result, Failure):
        raise InputError(result.failure().code, result.failure().message)
    return result.unwrap()


def not_configured(location: str) -> InputError:
    return InputError(
        "not_configured",
        f"The store {location} has no configuration. Check its name and WIPGATE_STORE, "
        "or run wipgate init and then wipgate configure FILE.",
    )


def unreadable(path: object, error: OSError | ValueError) -> InputError:
    return InputError("file_unreadable", f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}.")
