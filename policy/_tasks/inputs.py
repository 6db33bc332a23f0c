"""What admission captures. A check whose input was not given does not apply."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from attrs import evolve, field, frozen
from returns.result import Failure, Result, Success

from .._names import label_problem, name_problem, several
from .._refusal import Refusal, refuse, shown
from .._wire import OPTIONAL

DEFAULT_EXECUTOR = "default"


class Profile(StrEnum):
    FULL = "full"
    BOUNDED = "bounded"


@frozen
class BoundFile:
    """A file as it was when it was named. Its path means something only on its host."""

    path: str
    sha256: str
    host: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen
class Checkout:
    path: str
    host: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen
class Binding:
    """Who an executor runs as, in the terms of its controller."""

    controller: str
    identity: tuple[str, ...]


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return several(names)


@frozen(kw_only=True)
class Inputs:
    executor: str = field(default=DEFAULT_EXECUTOR, metadata=OPTIONAL)
    binding: Binding | None = field(default=None, metadata=OPTIONAL)
    policies: tuple[BoundFile, ...] = field(default=(), metadata=OPTIONAL)
    contract: BoundFile | None = field(default=None, metadata=OPTIONAL)
    checkout: Checkout | None = field(default=None, metadata=OPTIONAL)
    profile: Profile | None = field(default=None, metadata=OPTIONAL)
    exclude_kinds: tuple[str, ...] = field(default=(), converter=_names, metadata=OPTIONAL)
    specialists: tuple[str, ...] = field(default=(), converter=_names, metadata=OPTIONAL)
    after: tuple[str, ...] = field(default=(), converter=_names, metadata=OPTIONAL)

    @property
    def files(self) -> tuple[BoundFile, ...]:
        return self.policies if self.contract is None else (*self.policies, self.contract)


NO_INPUTS = Inputs()


def check_profile(name: str) -> Result[Profile, Refusal]:
    if name not in tuple(Profile):
        return refuse("invalid_profile", f"The profile must be full or bounded, not {shown(name)}.")
    return Success(Profile(name))


def input_problems(task: str, inputs: Inputs) -> Iterator[str]:
    for kind, names, problem_of in (
        ("executor", [inputs.executor], label_problem),
        ("worker kind", inputs.exclude_kinds, label_problem),
        ("specialist domain", inputs.specialists, label_problem),
        ("task name", inputs.after, name_problem),
    ):
        yield from (f"The {kind} {shown(name)} {problem}." for name in names if (problem := problem_of(name)))
    if inputs.profile is not None and isinstance(profile := check_profile(inputs.profile), Failure):
        yield profile.failure().message
    if task in inputs.after:
        yield f"{shown(task)} cannot come after itself."


def same_request(one: Inputs, other: Inputs) -> bool:
    """Whether both name the same things, whatever their files hold now."""

    def named(inputs: Inputs) -> tuple[object, ...]:
        rest = evolve(inputs, binding=None, policies=(), contract=None, checkout=None)
        places = (*inputs.policies, inputs.contract, inputs.checkout)
        return [each and each.path for each in places], rest

    return named(one) == named(other)
