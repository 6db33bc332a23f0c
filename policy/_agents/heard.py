"""What an agent's output has said so far, over however many runs."""

from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from typing import TypeVar

from attrs import evolve, field, frozen

from .._output import Lead
from .._queue import JobResult
from .._usage import Metering, Session, Tally, Usage
from .fields import one_line, text

SESSIONS_MAX = 100
DENIED_MAX = 20
ERROR_CHARACTERS_MAX = 300

_RECENT_MAX = 200
_TOOL_CHARACTERS_MAX = 100
_MEASURES = frozenset({"cost", "tokens"})

T = TypeVar("T")


@frozen(kw_only=True)
class Heard:
    """`tallies` has the sessions whose totals may still run on, and `used` the rest.

    Attributes:
        gaps: The measures for which some run gave no figure.
        session: That of the last run.
        messages: The tokens of the last few messages, by id, since one may come in several events.
        calls: The tools of the last few calls, by id.
        has_worked: Whether the model has answered since the last final event.
        final: Whether the last run has given its final event. None before any event.
        warning: The last trouble that did not end the run.
    """

    used: Usage = field(factory=Usage)
    tallies: Mapping[str, Tally] = field(factory=dict)
    gaps: frozenset[str] = frozenset()
    session: str = ""
    messages: Mapping[str, int] = field(factory=dict)
    calls: Mapping[str, str] = field(factory=dict)
    has_worked: bool = False
    final: bool | None = None
    denied: tuple[str, ...] = ()
    warning: str = ""
    error: str | None = None
    quota_spent: bool = False
    quota_until: datetime | None = None

    def begun(self, session: object) -> "Heard":
        """What was wrong with the run before is this one's to put right."""
        heard = self.ended(Usage()) if self.has_worked else self
        return evolve(heard.in_session(session), final=False, error=None, warning="")

    def in_session(self, name: object) -> "Heard":
        # The store keeps it, so it must be short and harmless.
        return evolve(self, session=text(name) and sha256(text(name).encode(errors="replace")).hexdigest()[:32])

    def working(self) -> "Heard":
        return evolve(self, has_worked=True, final=False)

    def ended(self, given: Usage) -> "Heard":
        """At a final event with these figures. A run that was refused for its quota at once has used nothing."""
        known = {each for each in _MEASURES if getattr(given, each) is not None}
        if self.has_worked and given.tokens == 0:
            known = set()
        gaps = _MEASURES - known if self.has_worked or not self.quota_spent else frozenset()
        return evolve(self, gaps=self.gaps | gaps, has_worked=False, final=True)

    def with_more(self, usage: Usage) -> "Heard":
        return evolve(self, used=self.used + usage)

    def with_message(self, id: str, tokens: int) -> "Heard":
        if (new := tokens - self.messages.get(id, 0)) <= 0:
            return self
        tally, more = self._tally, Usage(tokens=new)
        session = evolve(tally.session, streamed=tally.session.streamed + more)
        heard = self._with_tally(evolve(tally, session=session, streamed=tally.streamed + more))
        return evolve(heard, messages=_recent(self.messages, id, tokens)) if id else heard

    def with_totals(self, totals: Usage, own: Usage | None = None) -> "Heard":
        """The session's running totals, of which `own` is this run's part."""
        heard, tally = self, self._tally
        if totals == Usage():
            return self
        if not totals.can_follow(tally.session.totals):
            # It has begun to count anew.
            heard = self.with_more(tally.used - tally.session.streamed)
            tally = Tally(evolve(tally.session, totals=Usage()), before=Usage(), streamed=tally.session.streamed)
        if tally.first is None:
            before = tally.before if own is None else totals - own
            tally = evolve(tally, first=totals, before=before, has_worked=self.has_worked)
        streamed = Usage() if totals.tokens else tally.session.streamed
        session = Session(self.session, totals.at_least(tally.session.totals), streamed)
        return heard._with_tally(evolve(tally, session=session))

    def with_call(self, id: object, tool: object) -> "Heard":
        return evolve(self, calls=_recent(self.calls, text(id), one_line(tool, _TOOL_CHARACTERS_MAX)))

    def with_denied(self, *tools: object) -> "Heard":
        names = filter(None, (one_line(each, _TOOL_CHARACTERS_MAX) for each in tools))
        return evolve(self, denied=tuple(dict.fromkeys([*self.denied, *names]))[:DENIED_MAX])

    def with_error(self, message: object, lead: Lead = Lead.ERROR) -> "Heard":
        """One short line, since the store keeps it and the next attempt is told of it."""
        words = one_line(message, ERROR_CHARACTERS_MAX)
        return evolve(self, error=f"{lead}: {words}" if words else f"{lead}.")

    @property
    def result(self) -> JobResult:
        return self.beside(JobResult())

    def beside(self, said: JobResult) -> JobResult:
        """With what the job has said of itself. Of two figures, the greater counts."""
        heard = self.ended(Usage()) if self.has_worked else self
        reported = Usage(cost=said.cost, tokens=said.tokens)
        used = sum((each.used for each in self.tallies.values()), self.used).at_least(reported)
        # A job's own figure is for all of its runs.
        gaps = {each for each in heard.gaps if getattr(reported, each) is None}
        partial = any(getattr(used, each) is not None for each in gaps) or (bool(gaps) and used == Usage())
        tallies = tuple(each for id, each in self.tallies.items() if id)
        return evolve(
            said,
            cost=used.cost,
            tokens=used.tokens,
            quota_spent=said.quota_spent or self.quota_spent,
            quota_until=said.quota_until or (self.quota_until if self.quota_spent else None),
            metering=Metering(tallies=tallies, reported=reported, partial=partial, denied=self.denied),
        )

    @property
    def _tally(self) -> Tally:
        return self.tallies.get(self.session) or Tally(Session(self.session))

    def _with_tally(self, tally: Tally) -> "Heard":
        tallies = {id: each for id, each in self.tallies.items() if id != self.session} | {self.session: tally}
        oldest = tallies.pop(next(iter(tallies))).used if len(tallies) > SESSIONS_MAX else Usage()
        return evolve(self.with_more(oldest), tallies=tallies)


def _recent(known: Mapping[str, T], id: str, value: T) -> dict[str, T]:
    return dict([*known.items(), (id, value)][-_RECENT_MAX:])
