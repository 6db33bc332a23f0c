"""A backlog goes through three `work` processes while workers, wrappers and the processes themselves die."""

import random
import time
from collections import defaultdict
from contextlib import suppress

import psutil
import pytest

from support.pools import until
from support.witnesses import judge_records, read_records

pytestmark = pytest.mark.long_on_postgres

TASKS, REPOSITORIES, IN_FLIGHT, IN_REPOSITORY, JOBS = 200, 10, 8, 2, 2

# It signs in, and then records who else is there: each of those came before the list was made and lives after it.
WORKER = r"""
me="$WIPGATE_TASK,$WIPGATE_ROLE,$WIPGATE_REPOSITORY,$FOREMAN"
cd "$DESK/present" && echo "$me" > $$ || exit 9
others=
for pid in *; do
    state=Z
    if [ -d /proc/self ]; then read -r _ _ state _ < /proc/$pid/stat; else state=$(ps -o state= -p $pid); fi
    case $pid:$state in $$:* | *: | *:[ZX]*) ;; *) read -r other < $pid && others="$others $other" ;; esac
done 2> /dev/null
echo "$me$others" >> ../records
read -r fate < "$WIPGATE_JOB_DIR/brief"
verdict=pass
case $fate:$WIPGATE_ROLE:$WIPGATE_ATTEMPT in
    hopeless:* | fails:*:1) exit 1 ;;
    hangs:*:1) exec sleep 600 ;;
    dies:*:1) kill -9 $$ ;;
    orphaned:*:1) ps -ww -o args= -p $PPID | grep -q 'wipgate work' && kill -9 $PPID; exec sleep 600 ;;
    blocks:*) verdict=blocking ;;
    corrected:reviewer:*) [ -e ../$WIPGATE_TASK.seen ] || { : > ../$WIPGATE_TASK.seen; verdict=blocking; } ;;
esac
echo "{\"verdict\": \"$verdict\"}" > "$WIPGATE_RESULT"
exec rm $$
"""
FATES = {
    **dict.fromkeys(range(1, TASKS, 17), "fails"),
    **dict.fromkeys(range(2, TASKS, 37), "dies"),
    **dict.fromkeys(range(3, TASKS, 82), "orphaned"),
    **dict.fromkeys((14, 65, 126), "hangs"),
    **dict.fromkeys((27, 88), "hopeless"),
    **dict.fromkeys((151, 172), "blocks"),
    **dict.fromkeys((0, 99), "corrected"),
}
AFTER = {number: number - 11 for number in range(20, TASKS, 9)}


def test_no_limit_is_passed_and_no_job_runs_twice_at_once(desk):
    gate, chance = desk.gate, random.Random(14)
    desk.configure(IN_FLIGHT, {"*": (IN_REPOSITORY, IN_REPOSITORY)}, max_attempts=5, breaker_tasks=TASKS)
    (desk.folder / "present").mkdir()
    for number in range(TASKS):
        gate.admit(
            f"t{number}",
            repository=f"acme/r{number % REPOSITORIES}",
            brief=f"{FATES.get(number, 'passes')}\n",
            profile=("full", "bounded")[number % 2] if number % 33 == 0 else None,
            after=[f"t{AFTER[number]}"] if number in AFTER else None,
            priority=number % 3,
        )

    def foreman(name):
        options = ("--jobs", JOBS, "--max-seconds", 2, "--close-on", "exit")
        return desk.spawn("work", *options, script=WORKER, FOREMAN=str(name))

    def has_settled():
        status = gate.status().tasks
        for holder in status.holders:
            if holder.state == "landing":
                gate.close_task(holder.task, outcome="merged")
        is_out = any(holder.jobs for holder in status.holders)
        return not is_out and status.states["stuck"] == sum(status.states.values())

    foremen, blows, deadline = [foreman(name) for name in "abc"], list(range(20, 140, 20)), time.monotonic() + 200
    while not has_settled():
        assert time.monotonic() < deadline, gate.status().tasks
        assert [each.poll() for each in foremen] == [None] * 3, [each.output() for each in foremen]
        # Blows fall between the slower looks at the store.
        for _ in range(50):
            time.sleep(0.02)
            if blows and len(desk.lines("records")) >= blows[0]:
                blow, which = blows.pop(0), chance.randrange(3)
                for wrapper in psutil.Process(foremen[which].pid).children() if blow % 60 else ():
                    with suppress(psutil.NoSuchProcess):
                        wrapper.kill()
                if blow % 60 != 20:
                    foremen[which].kill()
                    foremen[which] = foreman(blow)
    for each in foremen:
        each.kill()
    until(lambda: not desk.survivors())

    records, moments = read_records(desk), defaultdict(list)
    assert not blows
    assert max(map(len, records)) > 1
    judge_records(records, in_flight=IN_FLIGHT, in_repository=IN_REPOSITORY, jobs=JOBS)
    for moment, together in enumerate(records):
        moments[int(together[0].task[1:])].append(moment)
    assert all(moments[later][0] > moments[earlier][-1] for later, earlier in AFTER.items() if later in moments)

    expected = dict.fromkeys(range(TASKS), ("merged", None))
    expected |= {27: ("abandoned", None), 88: ("abandoned", None), 38: ("stuck", "dependency_abandoned")}
    expected |= dict.fromkeys((151, 172), ("stuck", "worker_blocked"))
    assert {number: desk.state(f"t{number}") for number in range(TASKS)} == expected
    assert moments.keys() == set(range(TASKS)) - {38}
    assert {"timed_out", "lost", "failed"} <= {each for number in FATES for each in desk.outcomes(f"t{number}")}
    assert gate.check().problems == ()
    assert list((desk.folder.parent / "jobs").iterdir()) == []
