"""Knowing a process again."""

from types import SimpleNamespace

import psutil

from wipgate.adapters._system import processes


def test_a_process_stays_live_on_macos_when_the_clock_is_set(monkeypatch):
    monkeypatch.setattr(processes, "sys", SimpleNamespace(platform="darwin"))
    before, create_time = processes.this_process(), psutil.Process.create_time
    # There psutil adds what the clock has moved since it was imported.
    monkeypatch.setattr(psutil.Process, "create_time", lambda process: create_time(process) + 3600)
    assert (processes.liveness(before), processes.contains_caller(before)) == ("running", True)
