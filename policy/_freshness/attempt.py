"""What becomes of one repository: whether it needs work, and what the target's answer is worth."""

from datetime import datetime

from attrs import asdict, evolve, frozen

from .._names import commit_problem
from .._refusal import shown
from .ledger import Trail
from .receipt import NOT_PRIMARY, SUCCESSES, Identity, Outcome, Primary, Receipt, Stamp, doubt

WORDS_MAX = 500

_HOOK_EXITS = {0: Outcome.APPLIED, 75: Outcome.QUEUED, 77: Outcome.REFUSED}


@frozen(kw_only=True)
class Answer:
    """What a target claims after a reconciliation. None is what it did not say."""

    outcome: str | None
    identity: Identity
    reason: str | None = None
    detail: str | None = None
    expected_commit: str | None = None
    derived_commit: str | None = None


@frozen(kw_only=True)
class Finding:
    """What a fire found for one repository. A dry run returns these in place of receipts.

    Attributes:
        repository: Its name, as `owner/name`.
        outcome: As in a receipt. None if the repository would be reconciled.
        reason: A code for the outcome, such as `unchanged`.
        detail: The same in words.
        forge_commit: The head of its default branch, if that could be read.
        expected_commit: The commit that the target was asked for.
        derived_commit: The commit that the target has.
    """

    repository: str
    outcome: Outcome | None
    reason: str | None = None
    detail: str | None = None
    forge_commit: str | None = None
    expected_commit: str | None = None
    derived_commit: str | None = None


def at_head(repository: str, head: str | None, trail: Trail | None, version: str, *, redo: bool) -> Finding:
    """What the head alone decides. It is None for an empty repository."""
    if head is None:
        return Finding(repository=repository, outcome=Outcome.SKIPPED, reason="repository_empty")
    last = trail.last if trail else None
    found = Finding(repository=repository, outcome=None, forge_commit=head)
    if redo or last is None or not last.succeeded or (last.forge_commit, last.definition_version) != (head, version):
        return found
    return evolve(found, outcome=Outcome.NOOP, reason="unchanged", expected_commit=head, derived_commit=head)


def failure(repository: str, head: str | None, reason: str, detail: str) -> Finding:
    return Finding(
        repository=repository, outcome=Outcome.FAILED, reason=reason, detail=detail[:WORDS_MAX], forge_commit=head
    )


def hook_outcome(status: int) -> Outcome:
    return _HOOK_EXITS.get(status, Outcome.FAILED)


def judge(repository: str, head: str, answer: Answer, primary: Primary) -> Finding:
    """Only the verified primary, at exactly the forge's commit, makes `applied`."""
    outcome, reason, detail = _verdict(head, answer, primary)
    return Finding(
        repository=repository,
        outcome=outcome,
        reason=reason and reason[:WORDS_MAX],
        detail=detail and detail[:WORDS_MAX],
        forge_commit=head,
        expected_commit=None if commit_problem(answer.expected_commit) else answer.expected_commit,
        derived_commit=None if commit_problem(answer.derived_commit) else answer.derived_commit,
    )


def receipt_of(finding: Finding, stamp: Stamp, started_at: datetime, finished_at: datetime) -> Receipt:
    return Receipt(**asdict(finding), stamp=stamp, started_at=started_at, finished_at=max(started_at, finished_at))


def _verdict(head: str, answer: Answer, primary: Primary) -> tuple[Outcome, str | None, str | None]:
    said = answer.identity
    claims_success = answer.outcome in SUCCESSES
    # Another instance's refusal would take the repository out of the coverage, so that is checked too.
    is_another = said.primary is False or said.label not in (None, primary.label)
    if (claims_success or is_another) and (words := doubt(said, primary.label)):
        return Outcome.FAILED, NOT_PRIMARY, f"The target that answered {words}."
    if answer.outcome in (Outcome.QUEUED, Outcome.REFUSED, Outcome.FAILED):
        return Outcome(answer.outcome), answer.reason or f"target_{answer.outcome}", answer.detail
    if not claims_success:
        return Outcome.FAILED, "answer_unusable", f"The target answered with the outcome {shown(answer.outcome)}."
    if not answer.expected_commit == answer.derived_commit == head:
        return Outcome.FAILED, "commit_mismatch", "The expected, the derived and the forge's commit are not the same."
    return Outcome.APPLIED, None, None
