"""What a job from the queue may say of itself, in its result file."""

import re
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from attrs import Factory, evolve, field, fields, frozen
from returns.result import Result, Success

from .._amounts import Money, money_problem, parse_money, tokens_problem
from .._config import Node
from .._names import branch_problem
from .._refusal import Refusal, failure, refuse, shown
from .._tasks import Verdict
from .._time import parse_instant, require_zone
from .._usage import Metering

REPORT_BYTES_MAX = 1024 * 1024
KEYS_MAX = 1000
FAULTS_SHOWN = 3
_FIGURES = ("cost", "tokens", "quota_until")
_KEYS = ("verdict", "report", "branch", "pull_request", *_FIGURES)


def _verdict(name: Verdict | str | None) -> Verdict | None:
    return None if name is None else Verdict(name)


def _cost(cost: Money | None) -> Any:
    """What is no amount stays as it is, for `record_end` to refuse."""
    return cost if (amount := parse_money(cost)) is None else amount


def _time(time: datetime | None) -> datetime | None:
    return time and require_zone(time)


@frozen(kw_only=True)
class JobResult:
    """What a job says of itself, as a command does in `result.json`. Each part is optional.

    Attributes:
        verdict: "pass" or "blocking". A reviewer or tester must give one.
        report: Its text. The task keeps only the SHA-256.
        branch: Links the task to that branch.
        pull_request: Links it to the request of that number.
        cost: All that the job has cost.
        tokens: All that it has used.
        quota_until: When its worker's spent quota comes back.
        quota_spent: Whether that quota is used up, even if nobody knows until when.
    """

    verdict: Verdict | None = field(default=None, converter=_verdict)
    report: str | None = None
    branch: str | None = None
    pull_request: int | None = None
    cost: Decimal | None = field(default=None, converter=_cost)
    tokens: int | None = None
    quota_until: datetime | None = field(default=None, converter=_time)
    quota_spent: bool = Factory(lambda self: self.quota_until is not None, takes_self=True)
    # What `read_stream` has found beside the figures, for `record_end`.
    _metering: Metering | None = field(default=None, eq=False, repr=False)


@frozen
class RefusedResult(Refusal):
    """`figures` are those that it had right. They count, since the money is spent."""

    figures: JobResult


def parse_result(document: object) -> Result[JobResult, Refusal]:
    """Other keys are ignored, but a near miss is refused: a misspelt verdict must not pass for none."""
    if not isinstance(document, Mapping):
        return refuse("invalid_result", f"The result must be one object, not {shown(document)}.")
    if len(document) > KEYS_MAX:
        return _refused(document, f"The result has {len(document):,} keys; the most is {KEYS_MAX:,}.")
    root = Node.root({key: _as_meant(key, value) for key, value in document.items()})
    root.record([], _KEYS, shared=True)
    verdict, report, branch, number, *_ = (root[key] for key in _KEYS)
    result = evolve(
        _figures(root),
        verdict=Verdict(verdict.text(_verdict_problem) or Verdict.BLOCKING) if verdict.is_set else None,
        report=report.text(text_problem) if report.is_set else None,
        branch=branch.text(branch_problem) if branch.is_set else None,
        pull_request=number.threshold() if number.is_set else None,
    )
    if root.faults:
        faults = "; ".join(map(str, root.faults[:FAULTS_SHOWN]))
        return _refused(document, f"The result is refused: {faults}{'' if faults.endswith('?') else '.'}")
    return Success(result)


def _as_meant(key: object, value: object) -> object:
    """A script that fills in a template writes text, which is empty for a variable that is not set."""
    if not isinstance(value, str) or key not in ("branch", "pull_request", *_FIGURES):
        return value
    if key in ("pull_request", "tokens") and re.fullmatch(r"\s*[0-9]{1,19}\s*", value, re.ASCII):
        return int(value)
    return value if value.strip() else None


def _refused(document: Mapping[object, object], message: str) -> Result[JobResult, Refusal]:
    figures = _figures(Node.root({key: _as_meant(key, document.get(key)) for key in _FIGURES}))
    if figures == JobResult():
        return refuse("invalid_result", message)
    return failure(RefusedResult("invalid_result", message, figures))


def overlaid(below: JobResult, above: JobResult) -> JobResult:
    """Each thing that `above` says, and the rest from `below`."""
    said = {str(each.alias): getattr(above, each.name) for each in fields(JobResult)}
    return evolve(below, **{key: value for key, value in said.items() if value is not None and value is not False})


def _figures(root: Node) -> JobResult:
    cost, tokens, until = (root[key] for key in _FIGURES)
    for node, problem_of in ((cost, money_problem), (tokens, tokens_problem)):
        if node.is_set and (problem := problem_of(node.value)):
            node.fault(problem)
    return JobResult(
        cost=parse_money(cost.value),
        tokens=tokens.value if isinstance(tokens.value, int) and not tokens_problem(tokens.value) else None,
        quota_until=parse_instant(until.instant()) if until.is_set else None,
    )


def text_problem(text: object, bytes_max: int = REPORT_BYTES_MAX) -> str | None:
    """For a text of any number of lines, which the store keeps."""
    if not isinstance(text, str):
        return f"must be text, not {shown(text)}"
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        return "must be valid Unicode"
    return f"must be at most {bytes_max:,} bytes, not {size:,}" if size > bytes_max else None


def _verdict_problem(verdict: object) -> str | None:
    return None if verdict in tuple(Verdict) else f"must be pass or blocking, not {shown(verdict)}"
