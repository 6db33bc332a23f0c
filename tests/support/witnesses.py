"""The workers' own records of who ran beside whom, which owe nothing to the store."""

from collections import Counter
from typing import NamedTuple

# It signs in, and then records who else is there: each of those came before the list was made and lives after it.
# A lock tells who lives, since process ids are used again and mean nothing on another host. It needs Linux's flock.
SIGN_IN = r"""
me="$WIPGATE_TASK,$WIPGATE_ROLE,${WIPGATE_REPOSITORY#*/},$FOREMAN"
cd "$DESK/present" && exec 9> ".$me@$$" && flock 9 && mv ".$me@$$" "$me@$$" || exit 9
others=
for other in *; do
    [ "$other" = "$me@$$" ] || flock -ns -E 42 0 < "$other"
    case $?:$other in *:"$me@$$") ;; 42:*) others="$others ${other%@*}" ;; 0:*) rm -f "$other" ;; esac
done 2> /dev/null
echo "$me$others" >> ../records
"""


class Worker(NamedTuple):
    task: str
    role: str
    repository: str
    foreman: str


def read_records(desk):
    """Each is a worker, followed by those that it saw."""
    return [[Worker(*each.split(",")) for each in line.split()] for line in desk.lines("records")]


def judge_records(records, *, in_flight, in_repository, jobs):
    """Gives the most tasks that were in flight at once. A task is in flight from its first record to its last."""
    last = {together[0].task: moment for moment, together in enumerate(records)}
    begun, most = {}, 0
    for moment, together in enumerate(records):
        me = together[0]
        assert len({(each.task, each.role) for each in together}) == len(together), f"twice at once: {together}"
        assert max(Counter(each.foreman for each in together).values()) <= jobs, f"past --jobs: {together}"
        begun[me.task] = me.repository
        for tasks in (begun, {each.task: each.repository for each in together}):
            assert len(tasks) <= in_flight, f"past the global limit: {tasks}"
            assert max(Counter(tasks.values()).values()) <= in_repository, f"past a repository's limit: {tasks}"
            most = max(most, len(tasks))
        if last[me.task] == moment:
            del begun[me.task]
    return most
