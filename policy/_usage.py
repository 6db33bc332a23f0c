"""What an agent has used, in sessions whose totals run on from one run to the next, and so from job to job."""

from collections.abc import Callable, Iterable
from decimal import Decimal

from attrs import evolve, field, frozen

from ._amounts import MONEY_MAX, PLACES, TOKENS_MAX, billionths, from_billionths
from ._wire import OPTIONAL


@frozen(kw_only=True)
class Usage:
    """None is unknown. To add or take away an unknown figure changes nothing."""

    cost: Decimal | None = field(default=None, metadata=OPTIONAL)
    tokens: int | None = field(default=None, metadata=OPTIONAL)

    def __add__(self, other: "Usage") -> "Usage":
        return self._with(other, lambda ours, theirs: (ours or 0) + theirs)

    def __sub__(self, other: "Usage") -> "Usage":
        return self._with(other, lambda ours, theirs: ours and max(ours - theirs, 0))

    def at_least(self, other: "Usage") -> "Usage":
        return self._with(other, lambda ours, theirs: max(ours or 0, theirs))

    def can_follow(self, earlier: "Usage") -> bool:
        """Running totals never fall."""
        pairs = zip(self.units, earlier.units, strict=True)
        return all(ours is None or ours >= (theirs or 0) for ours, theirs in pairs)

    @property
    def units(self) -> tuple[int | None, int | None]:
        return None if self.cost is None else billionths(self.cost), self.tokens

    def _with(self, other: "Usage", combine: Callable[[int | None, int], int | None]) -> "Usage":
        pairs = zip(self.units, other.units, strict=True)
        cost, tokens = (ours if theirs is None else combine(ours, theirs) for ours, theirs in pairs)
        return Usage(
            cost=None if cost is None else from_billionths(min(cost, MONEY_MAX * 10**PLACES)),
            tokens=tokens and min(tokens, TOKENS_MAX),
        )


@frozen
class Session:
    """How far a session has been counted: its last `totals`, and what was `streamed` after them. `id` is a digest."""

    id: str
    totals: Usage = Usage()
    streamed: Usage = Usage()

    @property
    def handle(self) -> str:
        """How the handles begin by which its jobs are found. No job's id has a space."""
        return f"session {self.id} "


@frozen
class Tally:
    """One session within one job.

    Attributes:
        session: How far it has got.
        first: The first totals that this job saw.
        before: The part of those that is from before this job, where that is known.
        streamed: All that this job saw streamed.
        has_worked: Whether its model had answered by the time of `first`.
    """

    session: Session
    first: Usage | None = None
    before: Usage | None = None
    streamed: Usage = Usage()
    has_worked: bool = False

    @property
    def used(self) -> Usage:
        return (self.session.totals - (self.before or Usage()) + self.session.streamed).at_least(self.streamed)

    def after(self, counted: Iterable[Session]) -> "Tally":
        """As it stands, given what other jobs have counted."""
        last = max(filter(self._resumes, counted), key=_reach, default=None)
        if last is None or self.before is not None:
            return self
        if self.first is not None:
            return evolve(self, before=last.totals + last.streamed)
        session = evolve(last, streamed=last.streamed + self.session.streamed)
        return evolve(self, session=session, before=last.totals + last.streamed)

    def _resumes(self, other: Session) -> bool:
        if other.id != self.session.id or self.first is None:
            return other.id == self.session.id
        # Totals that work has not raised are no running totals.
        return self.first.can_follow(other.totals) and not (self.has_worked and self.first == other.totals)


def _reach(session: Session) -> tuple[int, ...]:
    return tuple(each or 0 for each in (*session.totals.units, session.streamed.tokens))


@frozen(kw_only=True)
class Metering:
    """What stands behind the figures that were read from a job's stream.

    Attributes:
        tallies: The sessions that another job may have begun, or may resume.
        reported: What the job has said of itself in another way.
        partial: Whether it has used more than its figures say, by an amount that nobody knows.
        denied: The tools that its agent was not allowed to use.
    """

    tallies: tuple[Tally, ...] = ()
    reported: Usage = Usage()
    partial: bool = False
    denied: tuple[str, ...] = ()
