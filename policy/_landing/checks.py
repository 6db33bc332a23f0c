"""What the checks of a head come to, given how the same checks stand on the base."""

from collections.abc import Iterable

from attrs import frozen

from .asking import Asking
from .reading import CheckRun, CheckState, Comparison


@frozen(kw_only=True)
class Checks:
    """`failing` is all that have failed. Of those that count, `own` have not on the base, and `inherited` have too.

    The `pending` ones have no verdict yet, and the `missing` ones are named and have not reported. One is `running`
    if a verdict may still come by itself.
    """

    failing: tuple[str, ...] = ()
    own: tuple[CheckRun, ...] = ()
    inherited: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    running: bool = False
    unknown: bool = False


def by_name(runs: Iterable[CheckRun]) -> dict[str, CheckRun]:
    """Of several with one name, as from two workflows, the worst stands for all."""
    worst_first = list(CheckState)
    return {each.name: each for each in sorted(runs, key=lambda each: -worst_first.index(each.state))}


def judge_checks(runs: tuple[CheckRun, ...] | None, named: tuple[str, ...] | None, asking: Asking) -> Checks:
    if runs is None:
        return Checks(unknown=named != ())
    failing = tuple(sorted({each.name for each in runs if each.state is CheckState.FAILED}))
    counted = [each for each in runs if named is None or each.name in named]
    failed = [each for each in counted if each.state is CheckState.FAILED]
    missing = tuple(sorted(set(named or ()) - {each.name for each in runs}))
    on_base: dict[str, CheckState] = {}
    if failed:
        comparison = asking.comparison()
        if comparison is None or (base := asking.checks(comparison.merge_base)) is None:
            return Checks(failing=failing, unknown=True)
        on_base = {name: run.state for name, run in by_name(base).items()}
    undecided = [each for each in failed if on_base.get(each.name) is CheckState.RUNNING]
    running = undecided + [each for each in counted if each.state is CheckState.RUNNING]
    halted = [each for each in counted if each.state is CheckState.NO_VERDICT]
    return Checks(
        failing=failing,
        own=tuple(each for each in failed if on_base.get(each.name) not in (CheckState.FAILED, CheckState.RUNNING)),
        inherited=tuple(each.name for each in failed if on_base.get(each.name) is CheckState.FAILED),
        pending=tuple(each.name for each in running + halted),
        missing=missing,
        running=bool(running or missing),
    )


def is_mended(checks: Checks, comparison: Comparison, asking: Asking) -> bool:
    """Whether a check that failed on the old base passes on the newest."""
    newest = by_name(asking.checks(comparison.base_head) or ())
    return any(name in newest and newest[name].state is CheckState.PASSED for name in checks.inherited)
