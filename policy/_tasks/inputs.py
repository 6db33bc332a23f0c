"""What admission captures. A check whose input was not given does not apply."""

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, Literal

from attrs import evolve, field, frozen
from returns.result import Failure, Result, Success

from .._names import branch_problem, label_problem, name_problem, several
from .._refusal import Refusal, refuse, shown
from .._wire import OPTIONAL

DEFAULT_EXECUTOR = "default"


class Profile(StrEnum):
    """The phases that a task walks: `full` has a reviewer and a tester, and `bounded` only a reviewer.

    `reviewed` ends with its reviewer: it has no release job and no proofs, and lands as a task with no profile does.
    """

    FULL = "full"
    BOUNDED = "bounded"
    REVIEWED = "reviewed"


ProfileName = Profile | Literal["full", "bounded", "reviewed"]


@frozen
class BoundFile:
    """A file as it was when it was named, so that a later change can be noticed.

    Attributes:
        path: Its absolute path.
        sha256: The digest of its bytes, in hexadecimal.
        host: The host on which the path means that file.
    """

    path: str
    sha256: str
    host: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen
class Checkout:
    """A task's git working tree.

    Attributes:
        path: The absolute path of its top folder.
        host: The host on which it lies.
    """

    path: str
    host: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen
class Binding:
    """Who an executor runs as.

    Attributes:
        controller: Who vouches for it: `local` for the operating system, or `herdr`.
        identity: The executor's identity, in that controller's terms.
    """

    controller: str
    identity: tuple[str, ...]


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return several(names)


@frozen(kw_only=True)
class Inputs:
    """What a task is admitted with. A check whose input was not given does not apply.

    Attributes:
        executor: The name of the executor that may start it.
        binding: Who that executor ran as at the admission.
        policies: Files that must not change.
        contract: The task's contract, which must not change either.
        checkout: Its working tree, which must stay at the accepted head once the developer has passed.
        profile: The phases that it walks. With None it stays in `implement`.
        exclude_kinds: Worker kinds that must not get it.
        specialists: Domains that each need a report before it starts.
        after: Tasks that must be merged first.
        base: The branch that its workspace begins at and its pull request is for; None for the default branch.
    """

    executor: str = field(default=DEFAULT_EXECUTOR, metadata=OPTIONAL)
    binding: Binding | None = field(default=None, metadata=OPTIONAL)
    policies: tuple[BoundFile, ...] = field(default=(), metadata=OPTIONAL)
    contract: BoundFile | None = field(default=None, metadata=OPTIONAL)
    checkout: Checkout | None = field(default=None, metadata=OPTIONAL)
    profile: Profile | None = field(default=None, metadata=OPTIONAL)
    exclude_kinds: tuple[str, ...] = field(default=(), converter=_names, metadata=OPTIONAL)
    specialists: tuple[str, ...] = field(default=(), converter=_names, metadata=OPTIONAL)
    after: tuple[str, ...] = field(default=(), converter=_names, metadata=OPTIONAL)
    base: str | None = field(default=None, metadata=OPTIONAL)

    @property
    def files(self) -> tuple[BoundFile, ...]:
        """The policies and the contract."""
        return self.policies if self.contract is None else (*self.policies, self.contract)


NO_INPUTS = Inputs()


def stored_text(text: str) -> BoundFile:
    """A text that the store keeps is bound by its digest alone, and so counts from any host."""
    import hashlib  # It loads OpenSSL, which few commands need.

    return BoundFile("", hashlib.sha256(text.encode()).hexdigest())


def check_profile(name: str) -> Result[Profile, Refusal]:
    if name not in tuple(Profile):
        return refuse("invalid_profile", f"The profile must be full, bounded or reviewed, not {shown(name)}.")
    return Success(Profile(name))


def requested(had: Inputs, given: Mapping[str, Any]) -> Result[Inputs, Refusal]:
    """The inputs that an admission asks for: each that is `given`, and the others as they were."""
    named: dict[str, Any] = {
        name: tuple(dict.fromkeys(several(value))) if name in ("exclude_kinds", "specialists", "after") else value
        for name, value in given.items()
    }
    inputs = evolve(had, **named)
    inputs = evolve(inputs, base=None) if inputs.base == "" else inputs
    if inputs.profile is None:
        return Success(inputs)
    return check_profile(inputs.profile).map(lambda profile: evolve(inputs, profile=profile))


def recaptured(inputs: Inputs, files: Mapping[BoundFile, BoundFile], binding: Binding | None) -> Inputs:
    """`files` has what each has become. One that is not in it, such as another host's, stays as it was captured."""
    policies = tuple(files.get(file, file) for file in inputs.policies)
    contract = inputs.contract and files.get(inputs.contract, inputs.contract)
    return evolve(inputs, policies=policies, contract=contract, binding=binding)


def input_problems(task: str, inputs: Inputs) -> Iterator[str]:
    for kind, names, problem_of in (
        ("executor", [inputs.executor], label_problem),
        ("worker kind", inputs.exclude_kinds, label_problem),
        ("specialist domain", inputs.specialists, label_problem),
        ("task name", inputs.after, name_problem),
        ("base", [] if inputs.base is None else [inputs.base], branch_problem),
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
