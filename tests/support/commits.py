"""Real git histories of any shape and date, made by fast-import."""

import subprocess
import time

# 2023-01-01T00:00:00Z
BASE = 1_672_531_200


def git(folder, *arguments, **settings):
    command = ["git", "-C", *map(str, (folder, *arguments))]
    return subprocess.run(command, check=True, capture_output=True, text=True, **settings).stdout.strip()


class Commits:
    """Times are hours from BASE. Each call gives a commit, for use as a parent."""

    def __init__(self):
        self._script = []

    def __call__(self, hour, *parents, subject="Work", authored=None):
        mark = len(self._script) + 1
        author, committer = (BASE + int(3600 * each) for each in (hour if authored is None else authored, hour))
        lines = ["reset refs/scratch", "commit refs/scratch", f"mark :{mark}"]
        lines += [f"author A <a@example.invalid> {author} +0530", f"committer C <c@example.invalid> {committer} -0800"]
        message = f"{subject}\n\n{mark}"
        lines += [f"data {len(message.encode())}", message]
        lines += [f"{'merge' if index else 'from'} :{parent}" for index, parent in enumerate(parents)]
        self._script.append("\n".join(lines))
        return mark

    def write(self, folder, *options, **branches):
        folder.mkdir()
        git(folder, "init", "--initial-branch", next(iter(branches)), *options)
        tips = [f"reset refs/heads/{name}\nfrom :{mark}" for name, mark in branches.items()]
        git(folder, "fast-import", "--quiet", input="\n".join([*self._script, *tips, ""]))
        return folder


def many_merges(folder, count):
    """Each branch has two commits, and forks ten merges back."""
    commit = Commits()
    line = [commit(0)]
    for number in range(1, count + 1):
        hour = number / 10
        work = commit(hour + 0.01, commit(hour, line[max(0, number - 10)]))
        line.append(commit(hour + 1, line[-1], work, subject=f"Merge branch 'task-{number}'"))
    return commit.write(folder, "--bare", main=line[-1])


def project(folder, branches, squashes=()):
    """Each branch is the days ago of its one commit and of its merge. Each squash is its days ago."""
    commit, today = Commits(), (int(time.time()) - BASE) // 86_400

    def hour(days_ago):
        return 24 * (today - days_ago)

    root = tip = commit(hour(5000))
    landings = [*((end, begin) for begin, end in branches), *((at, 0) for at in squashes)]
    for landed, begun in sorted(landings, reverse=True):
        tip = commit(hour(landed), tip, commit(hour(begun), root)) if begun else commit(hour(landed), tip)
    return commit.write(folder, "--bare", main=tip)


def squashing(folder):
    """36 merges seven years ago, and since then a squash every other day."""
    return project(folder, [(2700 - 5 * n, 2693 - 5 * n) for n in range(36)], range(1, 2400, 2))


def shrinking(folder):
    """Ten years of branches that take 116 days: 29 at once, and in the last year 16."""
    begun = [*range(3650, 480, -4), *(478 - 7.25 * n for n in range(50))]
    return project(folder, [(day, day - 116) for day in begun])
