"""Tasks arrive in waves at two `work` processes. One is never harmed, so that it grows old. The other is killed."""

import random
import time
from collections import Counter
from contextlib import suppress

import psutil

from support.pools import until
from support.witnesses import SIGN_IN

IN_FLIGHT, IN_REPOSITORY, JOBS, REPOSITORIES, WAVE = 3, 2, 2, 4, 12
WORKER = rf"""{SIGN_IN}
read -r fate seconds < "$WIPGATE_JOB_DIR/brief"
sleep $seconds
verdict=pass
case $fate:$WIPGATE_ATTEMPT in
    hopeless:* | fails:1) exit 1 ;;
    hangs:1) exec sleep 600 ;;
    litters:*) sleep 600 & ;;
    blocks:*) verdict=blocking ;;
esac
echo "Output of $WIPGATE_DISPATCH"
echo "{{\"verdict\": \"$verdict\", \"report\": \"On $WIPGATE_DISPATCH.\", \"cost\": 0.01}}" > "$WIPGATE_RESULT"
"""
FATES = {"passes": 80, "fails": 8, "litters": 5, "hangs": 3, "hopeless": 2, "blocks": 2}
ENDS = {"hopeless": ("abandoned", None), "blocks": ("stuck", "worker_blocked")}
BLOWS = ["worker", "wrapper", "worker", "work", "wrapper", "work and wrappers"]


class Night:
    """`server` is None for a folder. `variables` go to each `work`."""

    def __init__(self, desk, server, seed, variables):
        self.desk, self.gate, self._server, self._variables = desk, desk.gate, server, variables
        self._chance, self._waves = random.Random(seed), 0
        self.fates, self.kills, self.outages, self.given_up = {}, Counter(), [], set()
        (desk.folder / "present").mkdir()
        limits = {"*": (IN_REPOSITORY, IN_REPOSITORY)}
        desk.configure(IN_FLIGHT, limits, max_attempts=4, retry_seconds=0.1, breaker_tasks=1000)
        self.steady, self.battered = self._work("steady"), self._work("battered")

    def admit(self):
        name, fate = f"t{len(self.fates)}", self._chance.choices(list(FATES), list(FATES.values()))[0]
        repository, seconds = f"acme/r{self._chance.randrange(REPOSITORIES)}", self._chance.uniform(0.5, 2)
        profile = "full" if fate == "passes" and self._chance.random() < 0.1 else None
        self.gate.admit(name, repository=repository, brief=f"{fate} {seconds:.2f}\n", profile=profile)
        self.fates[name] = fate
        return name

    def wave(self, restart=None):
        """It returns once no job is left to do. With `restart`, the server is stopped in that mode under the jobs."""
        self._give_up_the_stuck()
        blow_at = self._chance.randrange(2, WAVE)
        for number in range(WAVE):
            self.admit()
            time.sleep(self._chance.uniform(0, 0.6))
            if number == blow_at:
                self._strike(BLOWS[self._waves % len(BLOWS)])
            if restart and number == WAVE // 2:
                self._restart(restart)
        self._waves += 1
        deadline = time.monotonic() + 120
        while not self._has_settled():
            assert time.monotonic() < deadline, f"the queue does not drain: {self.gate.status().tasks}"
            assert (self.steady.poll(), self.battered.poll()) == (None, None), "a `work` has ended by itself"
            time.sleep(1)

    def end(self):
        for each in (self.steady, self.battered):
            each.terminate()
            assert each.wait(30) == 0, each.output()[-2000:]

    def wrong_ends(self):
        """Tasks that did not end as their workers' conduct demands."""
        ends = {name: ENDS.get(fate, ("merged", None)) for name, fate in self.fates.items()}
        ends |= dict.fromkeys(self.given_up, ("abandoned", None))
        return {name: found for name, end in ends.items() if (found := self.desk.state(name)) != end}

    def _work(self, name):
        options = ("--jobs", JOBS, "--max-seconds", 4, "--close-on", "exit")
        work = self.desk.spawn("work", *options, script=WORKER, FOREMAN=name, **self._variables)
        until(psutil.Process(work.pid).children)
        return work

    def _has_settled(self):
        status = self.gate.status().tasks
        for holder in status.holders:
            if holder.state == "landing":
                self.gate.close_task(holder.task, outcome="merged")
        if status.queue_total:
            self._give_up_the_stuck()
        is_out = any(holder.jobs for holder in status.holders)
        return not is_out and status.states["stuck"] == sum(status.states.values())

    def _give_up_the_stuck(self):
        """As a person would, since they keep their slots."""
        for name, fate in list(self.fates.items())[-2 * WAVE :]:
            if fate == "blocks" and self.desk.state(name) == ENDS[fate]:
                self.gate.close_task(name, outcome="abandoned")
                self.given_up.add(name)

    def _strike(self, blow):
        with suppress(psutil.NoSuchProcess):
            wrappers = psutil.Process(self.battered.pid).children()
            if blow == "worker":
                everyone = wrappers + psutil.Process(self.steady.pid).children()
                workers = [each for one in everyone for each in one.children() if WORKER in each.cmdline()]
                self._kill("workers", workers[:1])
            if blow in ("work", "work and wrappers"):
                self._kill("`work` processes", [self.battered])
                self.battered.wait()
                self.battered = self._work(f"battered-{self._waves}")
            if "wrapper" in blow:
                self._kill("wrappers", wrappers)

    def _kill(self, kind, processes):
        for each in processes:
            with suppress(psutil.NoSuchProcess):
                each.kill()
                self.kills[kind] += 1

    def _restart(self, mode):
        began = time.monotonic()
        self._server.stop(mode)
        time.sleep(3)
        self._server.start()
        self.outages.append((began, time.monotonic()))
