"""What a new `work` makes of those that have ended."""

from wipgate.policy._leases import ProcessId
from wipgate.policy._queue import SeenWork, Selection, WorkRecord, remembered, replaced

from support import NOW


def seen(name, *, lives, jobs):
    about = {"host": "h", "process": ProcessId("h", 1, 1.0), "lease": "x", "jobs_max": 1, "started_at": NOW}
    return SeenWork(WorkRecord(name=name, selection=Selection(), **about), None, lives, jobs)


def test_only_one_that_has_ended_and_left_jobs_is_marked_and_it_is_listed_again_if_it_lives_after_all():
    killed = seen("killed", lives=False, jobs=1)
    (marked,) = replaced([killed, seen("idle", lives=False, jobs=0), seen("busy", lives=True, jobs=1)])
    back = SeenWork(marked, None, True, 1)
    assert marked.name == "killed"
    assert remembered([killed, SeenWork(marked, None, False, 1), back], NOW) == [killed, back]
