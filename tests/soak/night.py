"""Tasks arrive in waves, and their workers pass, fail, hang and leave processes behind."""

import random
import time

from .works import Works
from support.witnesses import SIGN_IN, judge_records, read_records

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


class Night:
    """`server` is None for a folder. `variables` go to each `work`."""

    def __init__(self, desk, server, seed, variables):
        self.desk, self.gate, self._chance = desk, desk.gate, random.Random(seed)
        self.fates, self.given_up = {}, set()
        (desk.folder / "present").mkdir()
        limits = {"*": (IN_REPOSITORY, IN_REPOSITORY)}
        desk.configure(IN_FLIGHT, limits, max_attempts=4, retry_seconds=0.1, breaker_tasks=1000)
        options = ("--jobs", JOBS, "--max-seconds", 4, "--close-on", "exit")
        self.works = Works(desk, server, options, ["sh", "-c", WORKER], variables)
        self.admit()

    def admit(self):
        name, fate = f"t{len(self.fates)}", self._chance.choices(list(FATES), list(FATES.values()))[0]
        repository, seconds = f"acme/r{self._chance.randrange(REPOSITORIES)}", self._chance.uniform(0.5, 2)
        profile = "full" if fate == "passes" and self._chance.random() < 0.1 else None
        self.gate.admit(name, repository=repository, brief=f"{fate} {seconds:.2f}\n", profile=profile)
        self.fates[name] = fate

    def wave(self, restart=None):
        """It returns once no job is left to do. With `restart`, the server is stopped in that mode under the jobs."""
        self._give_up_the_stuck()
        blow_at = self._chance.randrange(2, WAVE)
        for number in range(WAVE):
            self.admit()
            time.sleep(self._chance.uniform(0, 0.6))
            if number == blow_at:
                self.works.strike()
            if restart and number == WAVE // 2:
                self.works.restart(restart)
        deadline = time.monotonic() + 120
        while not self._has_settled():
            assert time.monotonic() < deadline, f"the queue does not drain: {self.gate.status().tasks}"
            self.works.check_alive()
            time.sleep(1)

    def measure(self):
        return {}

    def summary(self):
        return f"{len(read_records(self.desk)):,} jobs"

    def faults(self):
        records = read_records(self.desk)
        most = judge_records(records, in_flight=IN_FLIGHT, in_repository=IN_REPOSITORY, jobs=JOBS)
        ends = {name: ENDS.get(fate, ("merged", None)) for name, fate in self.fates.items()}
        ends |= dict.fromkeys(self.given_up, ("abandoned", None))
        wrong = {name: found for name, end in ends.items() if (found := self.desk.state(name)) != end}
        return {
            "the limit was never reached, so it was not tried": most < IN_FLIGHT and most,
            "tasks that no worker saw": self.fates.keys() - {together[0].task for together in records},
            "tasks that ended wrongly": wrong,
        }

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
