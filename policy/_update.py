from typing import Generic, TypeVar

from attrs import frozen

T_co = TypeVar("T_co", covariant=True)


@frozen
class Update(Generic[T_co]):
    """What a rule made of one record: a task, a hold, a quota reading or the configuration. None is no record."""

    name: str
    before: T_co | None
    after: T_co | None
