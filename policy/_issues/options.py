"""Which issues a sync admits."""

from collections.abc import Sequence

from attrs import frozen
from returns.result import Failure, Result, Success

from .._names import checked, line_problem, repository_name, several
from .._refusal import Refusal, failure, refuse
from .._tasks import Inputs, Profile, requested

LABEL_BYTES_MAX = 255


@frozen
class Intake:
    label: str
    repositories: tuple[str, ...]
    profile: Profile | None


def check_intake(label: str | None, repositories: Sequence[str], profile: str | None) -> Result[Intake | None, Refusal]:
    if label is None:
        return refuse("issue_label_needed", "A profile for issues needs their label.") if profile else Success(None)
    if not (names := several(repositories)):
        return refuse("issue_repositories_needed", "Issues are admitted only from the repositories that you name.")
    if bad := [each for each in map(repository_name, names) if isinstance(each, Failure)]:
        return failure(bad[0].failure())
    return Result.do(
        Intake(label, tuple(dict.fromkeys(name.lower() for name in names)), inputs.profile)
        for _ in checked("label", label, line_problem(label, LABEL_BYTES_MAX))
        for inputs in requested(Inputs(), {"profile": profile})
    )
