"""What people and CI do on the forge. Each takes the `Outside` and a source of chance, and may find nothing to do."""

from wipgate.policy.landing import CheckState

from .books import task_of
from .outside import CHECKS
from .work import EDITS
from support.model_forge import WRITERS

OPEN_MAX = 5
ANYONE = (*WRITERS, "outsider")


def file_issue(outside, random):
    tracker = outside.tracker
    if len(tracker.labelled("agent")) < OPEN_MAX:
        number = tracker.file(random.choice([*WRITERS, *ANYONE]), labelled_by=None)
        tracker.tickets[number].blockers = [number - 1] * (number > 1 and random.random() < 0.15)
        _label(outside, number, random.choice([*WRITERS, *WRITERS, *ANYONE]))


def label_anew(outside, random):
    for number in _one(random, outside.tracker.tickets):
        outside.tracker.change(number, open=True)
        _label(outside, number, random.choice(ANYONE))


def edit_issue(outside, random):
    for number in _one(random, outside.tracker.labelled("agent")):
        outside.tracker.change(number, body=f"Text {next(outside.numbers)}.")


def drop_issue(outside, random):
    for number in _one(random, outside.tracker.labelled("agent")):
        outside.tracker.change(number, **random.choice([{"open": False}, {"labels": ()}]))
        outside.books.drops[task_of(number)] += 1


def comment(outside, random):
    for number in _one(random, [*outside.tracker.labelled("agent"), *(each.number for each in outside.open_pulls())]):
        author = random.choice(ANYONE)
        outside.say(number, author, f"{random.choice(['/agent Do', 'Hm'])} word-{author}-{next(outside.numbers)}.")


def review(outside, random):
    for pull in _one(random, outside.open_pulls()):
        author, state = random.choice(ANYONE), random.choice(["approved"] * 4 + ["changes_requested", "commented", ""])
        if state:
            outside.review(pull.number, author, state, outside.now)
        else:
            outside.dismiss(pull.number, author)


def push(outside, random):
    for pull in _one(random, outside.open_pulls()):
        outside.move(pull.branch, outside.change(pull.head, random.choice(EDITS)))


def move_base(outside, random):
    if files := random.choice([{"base": "bug"}, {"a": "theirs"}, None, None]):
        outside.push_base(outside.change(outside.base[-1], files))
    else:
        mend_base(outside)


def mend_base(outside):
    bad = [name for name, text in outside.commits[outside.base[-1]].files.items() if text in ("bug", "left")]
    outside.push_base(outside.change(outside.base[-1], dict.fromkeys(bad, "mended")))


def end_request(outside, random):
    for pull in _one(random, [each for each in outside.open_pulls() if task_of(each.issue) in outside.books.open]):
        if random.random() < 0.6:
            outside.land(pull.number, pull.head)
        else:
            reject(outside, pull)


def end_checks(outside, _):
    outside.end_ci()


def flap(outside, random):
    head = random.choice([outside.base[-1], *(each.head for each in outside.open_pulls())])
    outside.checks[head][random.choice(CHECKS)] = random.choice(list(CheckState))


def reject(outside, pull):
    pull.closed_at = outside.now
    outside.books.drops[task_of(pull.issue)] += 1


def _label(outside, number, by):
    outside.tracker.label(number, by)
    outside.books.labelled(outside.tracker.tickets[number].issue, by)


def _one(random, choices):
    return [random.choice(list(choices))] if choices else []
