"""Real fires and a real receipt file, against a stand-in that is both the forge and the target."""

import json
import warnings
from contextlib import contextmanager
from unittest.mock import patch

from wipgate.adapters._forge.client import Head
from wipgate.adapters._forge.http import Http
from wipgate.adapters.freshness import _fire
from wipgate.adapters.freshness._hub import hub_name
from wipgate.adapters.freshness._reading import read_coverage
from wipgate.adapters.freshness._target import TargetError
from wipgate.policy._config.freshness import Freshness
from wipgate.policy._freshness.attempt import Answer
from wipgate.policy._freshness.receipt import Identity
from wipgate.policy.freshness import Candidate

from .world import expect, require

NAMES = tuple(f"acme/r{number}" for number in range(5))
PRIMARY = Identity(True, "main")
# What goes wrong with a reconciliation, and the outcome that it must get.
MISHAPS = {
    "target unreachable": "failed",
    "target at another commit": "failed",
    "target is a replica": "failed",
    "target queues": "queued",
    "target refuses": "refused",
}


class Killed(BaseException):
    pass


class Fleet:
    def __init__(self, world):
        self.world, self.faulty = world, True
        self.heads, self.derived = {name: self._commit() for name in NAMES}, {}
        # (repository, outcome) of each receipt that is due, and each repository's last (time, outcome, head).
        self.due, self.last = [], {}
        self._path = world.folder / "receipts.jsonl"
        self._name = hub_name(Http(self._with().api_base).base)

    @contextmanager
    def standing_in(self):
        with (
            patch.multiple(_fire, open_forge=lambda *_: self, open_target=lambda *_: self, _now=self.world.clock),
            patch.dict("os.environ", {_fire.REVISION_VARIABLE: "simulation"}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".*skipped what is torn")
            yield

    def push(self, name):
        self.heads[name] = self._commit()

    def fire(self, limit, checks):
        now, before = self.world.clock(), len(self.due)

        def staleness(name):
            at = self.last[name][0] if name in self.last else None
            return at is not None, at is not None and at <= now, at.timestamp() if at and at <= now else 0, name

        self._plan, self._reconciled = sorted(NAMES, key=staleness)[:checks], 0
        self._options = self._with(limit=limit, check_limit=checks)
        refusal = "target_not_primary" if self._goes_wrong("target is not the primary", 0.04) else None
        self._identity = Identity(False, "main") if refusal else PRIMARY
        try:
            done = self.world.attempt(refusal, _fire.fire, self._options, str, self._begins)
        except Killed:
            with self._path.open("a") as file:
                file.write('{"schema":"repo-manager.fresh')
        else:
            if done is not None:
                expect([(each.repository, each.outcome) for each in done.receipts], self.due[before:], "the receipts")
                require(done.stopped_by or not self._plan, f"the fire left out {self._plan}")
        require(self._reconciled <= limit, f"a fire with the limit {limit} reconciled {self._reconciled}")
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        rows = [json.loads(line) for line in lines if line.endswith("}")]
        expect([(row["repository"], row["outcome"]) for row in rows], self.due, "the receipt file")

    def is_fresh(self):
        return self.derived == self.heads and bool(read_coverage(self._with(), self.world.clock(), offline=True))

    def _begins(self, name, *_):
        if self._goes_wrong("fire killed, with a torn line", 0.04):
            raise Killed
        if self._goes_wrong("fires overlap", 0.04):
            require(_fire.fire(self._options, str).overlap, "two fires of one job ran at once")
        expect(name, self._plan.pop(0) if self._plan else None, "the stalest repository")

    def _with(self, **budget):
        places = {"forge_base": "http://forge.invalid", "forge_owner": "acme", "api_base": "http://hub.invalid"}
        return Freshness(max_seconds=3600, receipts_path=str(self._path), **places, **budget)

    def _commit(self):
        return f"{self.world.random.getrandbits(160):040x}"

    def _goes_wrong(self, fault, share):
        if wrong := self.faulty and self.world.chance(share):
            self.world.fault(fault)
        return wrong

    def _is_unchanged(self, name):
        return name in self.last and self.last[name][1:] in [(each, self.heads[name]) for each in ("applied", "noop")]

    def _owe(self, name, outcome):
        self.due.append((name, outcome))
        self.last[name] = self.world.clock(), outcome, self.heads[name]
        self.world.note("outcomes", f"receipt {outcome}")

    # The forge and the target, as a fire calls them.

    def identify(self, deadline, *, create):
        return self._name, self._identity

    def repositories(self, deadline):
        return [Candidate(name) for name in NAMES]

    def backing_times(self, repositories, deadline):
        return {}

    def head(self, name, deadline):
        if self._is_unchanged(name):
            self._owe(name, "noop")
        return Head(name, self.heads[name])

    def reconcile(self, name, head, fire_id, deadline):
        require(not self._is_unchanged(name), f"{name} was reconciled again at the same commit")
        self._reconciled += 1
        mishap = next((each for each in MISHAPS if self._goes_wrong(each, 0.05)), None)
        self._owe(name, outcome := MISHAPS.get(mishap, "applied"))
        if mishap == "target unreachable":
            raise TargetError("target_unreachable", "It does not answer.")
        if outcome in ("queued", "refused"):
            return Answer(outcome=outcome, identity=PRIMARY)
        derived = self._commit() if mishap == "target at another commit" else head.commit
        if mishap != "target is a replica":
            self.derived[name] = derived
        identity = Identity(False, "main") if mishap == "target is a replica" else PRIMARY
        return Answer(outcome="applied", identity=identity, expected_commit=head.commit, derived_commit=derived)

    def close(self):
        pass
