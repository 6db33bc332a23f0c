"""What the views say to do about a task, side by side."""

import html
import re
from functools import partial

from wipgate.adapters._cli.status.story import pasteable
from wipgate.adapters._messages.reasons import ESCALATIONS
from wipgate.adapters._messages.rows import describe_obstacle, last_words, sentence
from wipgate.adapters._messages.text import as_sentence
from wipgate.adapters._web.dashboard import Dashboard
from wipgate.policy._log import EventKind
from wipgate.policy._readiness import ROWS

VIEWS = ("show", "explain", "ready", "status", "log")
# They name another task, whose own remedies `show` then looks up.
OF_OTHERS = ("finish_task", "merge_dependency")


def codes_in(text):
    return [
        code for code in (*ROWS, *ESCALATIONS, *EventKind) if "_" in code and re.search(rf"(?<![\w/]){code}\b", text)
    ]


def unaddressed(text):
    return re.sub(r"wipgate --store \S+ ", "wipgate ", text)


def said(offers):
    """Without the ages, which may grow between two views."""
    return [ageless(": ".join(filter(None, [each.text, each.command]))) for each in offers]


def ageless(text):
    return re.sub(r" \(in flight for [^)]*\)", "", text)


def in_terminal(section):
    return ageless(section.replace("\n  $ ", ": ")).replace("\n  ", "\n").strip().splitlines()


def assert_on_page(page, offers):
    text = ageless(html.unescape(re.sub(r"<[^>]*>", "", page.html)))
    assert [part for each in offers for part in (each.text, each.command or "") if ageless(part) not in text] == []


def assert_same_remedies(gate, cli, task="t"):
    """`show`, `explain`, `ready`, `status` and the dashboard, for a task that has a reason."""
    show = partial(pasteable, gate._store, named := gate._store.location)
    found = show(task)
    views = {name: cli(name, *[task] * (name in ("show", "explain"))).out for name in VIEWS}
    assert {name: codes_in(text) for name, text in views.items()} == {name: [] for name in VIEWS}
    why = sentence(found, last_words(found))
    assert why in views["show"].partition("\n")[0]
    offered = said(found.offers)
    assert offered
    assert in_terminal(views["show"].split("\nNext\n")[1].split("\n\n")[0]) == offered

    # A stuck reason that is no check is among the notes, below the obstacles.
    own_words = (as_sentence(describe_obstacle(each, found._why.capacity)) for each in found._why.obstacles)
    starts = "|".join(re.escape(words.rstrip(".")) for words in (why, *own_words))
    blocks = re.findall(rf"(?m)^  (?:{starts}).*\n((?:    next: .*\n)+)", views["explain"])
    explained = [ageless(line.removeprefix("    next: ")) for block in blocks for line in block.splitlines()]
    if any(each.action in OF_OTHERS for each in found.offers):
        own = [each for each in found.offers if each.action in OF_OTHERS or each.subject == task]
        assert [line for line in explained if "wipgate show" not in unaddressed(line)] == said(own)
    else:
        assert explained == offered

    # It gives the first check alone, and of capacity only the decision.
    if [(each.reason, each.capacity) for each in gate.ready(task=task).items] == [(found.reason, None)]:
        assert re.findall(rf"(?m)^  {task}: (.*)", ageless(cli("ready", "--task", task).out)) == explained

    board, status = Dashboard(show, named), gate.status()
    assert_on_page(board.task(found, status.observed_at), found.offers)
    # It reads no file, so it may not know the reason.
    if (task, found.reason) in [(each.task, each.reason) for each in status.tasks.attention]:
        assert re.findall(rf"(?m)^{task}: (.*)", views["status"]) == offered
        assert why in views["status"]
        assert_on_page(board.overview(status), found.offers)
