"""Each round trip within a write is time for which other hosts wait."""

from wipgate.adapters import Gate
from wipgate.adapters._store.postgres.wire import Wire

from support import limits


def test_each_write_of_a_cycle_reads_once_and_commits_once(postgres, monkeypatch):
    trips, send_all = [], Wire.send_all

    def counted(wire, statements, *rest):
        trips.append(statements[-1][0])
        return send_all(wire, statements, *rest)

    with Gate.open(postgres.new_store()) as gate:
        gate.configure(limits(9, 9))
        monkeypatch.setattr(Wire, "send_all", counted)
        gate.settle(gate.start("t", repository="acme/api").dispatch, "applied")
        gate.close_task("t", outcome="merged")

    assert [sql == "COMMIT" for sql in trips] == [False, True] * 3, trips
