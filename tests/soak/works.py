"""Two `work` processes. One is never harmed, so that it grows old. The other is killed."""

import time
from collections import Counter
from contextlib import suppress

import psutil

from support.pools import until

BLOWS = ["worker", "wrapper", "worker", "work", "wrapper", "work and wrappers"]


class Works:
    """`server` is None for a folder. Both run `command`, with these `options` and `variables`."""

    def __init__(self, desk, server, options, command, variables):
        self._desk, self._server, self._variables = desk, server, variables
        self._options, self._command = options, command
        self.kills, self.outages, self._blows = Counter(), [], 0
        self.steady, self.battered = self._work("steady"), self._work("battered")

    def check_alive(self):
        for each in (self.steady, self.battered):
            assert each.poll() is None, f"a `work` has ended by itself: {each.output()[-2000:]}"

    def end(self):
        for each in (self.steady, self.battered):
            each.terminate()
            assert each.wait(30) == 0, each.output()[-2000:]

    def strike(self):
        """Whether it has hit. A blow that finds no worker is kept for the next time."""
        blow, before = BLOWS[self._blows % len(BLOWS)], self.kills.total()
        with suppress(psutil.NoSuchProcess):
            wrappers = psutil.Process(self.battered.pid).children()
            if blow == "worker":
                everyone = wrappers + psutil.Process(self.steady.pid).children()
                children = [each for one in everyone for each in one.children()]
                workers = [each for each in children if each.cmdline()[1:] == self._command[1:]]
                self._kill("workers", workers[:1])
            if blow in ("work", "work and wrappers"):
                self._kill("`work` processes", [self.battered])
                self.battered.wait()
                self.battered = self._work(f"battered-{self._blows}")
            if "wrapper" in blow:
                self._kill("wrappers", wrappers)
        self._blows += (has_hit := self.kills.total() > before)
        return has_hit

    def _kill(self, kind, processes):
        for each in processes:
            with suppress(psutil.NoSuchProcess):
                each.kill()
                self.kills[kind] += 1

    def restart(self, mode):
        began = time.monotonic()
        self._server.stop(mode)
        time.sleep(3)
        self._server.start()
        self.outages.append((began, time.monotonic()))

    def _work(self, name):
        arguments = ("work", *self._options, "--", *self._command)
        work = self._desk.spawn(*arguments, script=None, FOREMAN=name, **self._variables)
        until(psutil.Process(work.pid).children)
        return work
