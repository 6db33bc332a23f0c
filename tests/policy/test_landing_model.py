"""The landing rule against a model forge, on which anything may happen in any order."""

import re
import sys
from collections import Counter

import pytest
from attrs import evolve
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from wipgate.policy._landing import ACT_SECONDS, claim, release
from wipgate.policy._tasks import CORRECTION_LIMIT, is_closed, open_roles
from wipgate.policy.landing import CheckState, Merge, MergeWhen, UpdateBranch, decide
from wipgate.policy.tasks import hold, resume, retry

from support.landing import GREEN, Lander
from support.model_forge import WRITERS, ModelForge

MAX_ROUNDS = 2
WORKFLOW = ".github/workflows/ci.yml"
FILES = [{"a": "work"}, {"b": "work"}, {"a": "other"}, {"b": "bug"}, {"l": "left"}, {"r": "right"}, {WORKFLOW: "work"}]

NAMES = st.sampled_from(["one", "two", "three"])
WORKS = st.sampled_from(["first", "second"])
PEOPLE = st.sampled_from([*WRITERS, "bot", "outsider"])


class Landings(RuleBasedStateMachine):
    """What must hold comes from the forge and from the texts that jobs get, and never from the rule's record."""

    rule_under_test = staticmethod(decide)

    @initialize(
        merge=st.sampled_from([MergeWhen.GREEN, MergeWhen.APPROVED, MergeWhen.NEVER]),
        settle=st.sampled_from([0, 60]),
        files=st.tuples(*[st.sampled_from(FILES)] * 3),
    )
    def begin(self, merge, settle, files):
        checks = None if merge is MergeWhen.NEVER else ("tests", "lint")
        chosen = evolve(
            GREEN, merge=merge, checks=checks, settle_seconds=settle, max_rounds=MAX_ROUNDS, reviewers=("bot",)
        )
        self.forge = ModelForge(("tests", "lint"))
        self.lander = Lander(chosen, self.forge, self.rule_under_test)
        for name, each in zip(("one", "two", "three"), files, strict=True):
            self.lander.open(name, each)
        self.readings, self.sent, self.granted = [], {}, Counter()
        # For each head that wipgate has made, the one that it was made from.
        self.made_from = {}

    @rule(seconds=st.sampled_from([1, 61, 1000, 4000, 90_000]))
    def time_passes(self, seconds):
        self.lander.wait(seconds)

    @rule()
    def checks_end(self):
        self.forge.end_ci()

    @rule(name=NAMES | st.none(), check=st.sampled_from(["tests", "lint"]), state=st.sampled_from(CheckState))
    def a_check_flaps(self, name, check, state):
        self.forge.checks[self.forge.pulls[name].head if name else self.forge.base[-1]][check] = state

    @rule(name=NAMES, files=st.sampled_from(FILES))
    def a_person_pushes(self, name, files):
        self.forge.push(name, self.forge.change(self.forge.pulls[name].head, files))

    @rule(files=st.sampled_from([{"base": "bug"}, {"base": "mended"}, {"a": "theirs"}]))
    def the_base_moves(self, files):
        self.forge.push_base(self.forge.change(self.forge.base[-1], files))

    @rule(name=NAMES, author=PEOPLE, state=st.sampled_from(["approved", "changes_requested", "commented", None]))
    def someone_reviews(self, name, author, state):
        self.lander.wait(1)
        if state:
            self.forge.review(name, author, state, self.lander.now)
        else:
            self.forge.dismiss(name, author)

    @rule(name=NAMES, author=PEOPLE, text=st.sampled_from(["/agent Do", "Hm"]), path=st.sampled_from([None, "a"]))
    def someone_comments(self, name, author, text, path):
        self.forge.comment(name, author, text, self.lander.now, path)

    @rule(down=st.sampled_from([(), (), ("all",), ("checks",), ("reviews",), ("git",)]), refuses=st.booleans())
    def the_forge_fails(self, down, refuses):
        self.forge.down, self.forge.refuses = set(down), refuses and not down

    @rule(work=WORKS, down=st.sampled_from(["checks", "reviews"]))
    def a_part_fails_for_one_sync(self, work, down):
        before, self.forge.down = self.forge.down, {down}
        self.a_work_syncs(work, ci_ends=True)
        self.forge.down = before

    @rule(name=NAMES, what=st.sampled_from(["draft", "hold", "retry"]))
    def a_person_steps_in(self, name, what):
        task, pull = self.lander.tasks[name], self.forge.pulls[name]
        if what == "draft":
            pull.draft = not pull.draft
        elif what == "hold":
            self.lander.tasks[name] = (
                resume(task) if task.holds else hold(task, reason="Wait", now=self.lander.now)
            ).unwrap()
        else:
            self.granted[name] += task.exception == CORRECTION_LIMIT
            self.lander.tasks[name] = retry(task, now=self.lander.now).value_or(task)

    @rule(mends=st.booleans(), changes=st.booleans())
    def agents_work(self, mends, changes):
        for name in self.lander.due():
            self.lander.develop(name, mends=mends, changes=changes)

    @rule()
    def a_work_reads(self):
        self.readings.append(self.lander.read())

    @rule(work=WORKS, back=st.integers(0, 3))
    def a_work_saves_a_late_reading(self, work, back):
        if self.readings:
            self.follow(work, self.lander.sync(self.readings[-1 - back % len(self.readings)]))

    @rule(work=WORKS, ci_ends=st.booleans())
    def a_work_syncs(self, work, ci_ends):
        if ci_ends:
            self.forge.end_ci()
        self.follow(work, self.lander.sync())

    @rule(work=WORKS, is_killed=st.booleans())
    def a_merge_arrives(self, work, is_killed):
        if work not in self.sent:
            return
        name, merge, at, merged = self.sent.pop(work)
        if (self.lander.now - at).total_seconds() < ACT_SECONDS:
            assert self.merged() == merged, "Another merge came between the last look and this one."
            self.lander.do(name, merge)
        if not is_killed:
            self.lander.tasks[name] = release(self.lander.tasks[name], at)

    def merged(self):
        return {name for name, pull in self.forge.pulls.items() if pull.merged}

    def follow(self, work, effects):
        """As `work` does: a merge is claimed, judged again on a new reading, and takes a while to arrive."""
        lander = self.lander
        for name, action in effects:
            if not isinstance(action, Merge):
                before = self.forge.pulls[name].head
                lander.do(name, action)
                if isinstance(action, UpdateBranch) and self.forge.pulls[name].head != before:
                    assert not self.forge.compare(before, action.base_head).conflicts
                    self.made_from[self.forge.pulls[name].head] = before
            elif work not in self.sent:
                task, at = lander.tasks[name], lander.now
                lander.tasks[name] = claim(task, lander.tasks.values(), at)
                if lander.tasks[name] == task:
                    continue
                if (name, action) in lander.sync():
                    self.check_merge(name, action.head)
                    self.sent[work] = name, action, at, self.merged()
                else:
                    lander.tasks[name] = release(lander.tasks[name], at)

    def check_merge(self, name, head):
        forge, task, when = self.forge, self.lander.tasks[name], self.lander.settings.merge
        pull = forge.pulls[name]
        assert when is not MergeWhen.NEVER, "A merge was not asked for."
        assert not forge.down, "Something unknown is merged."
        assert (pull.head, pull.draft, task.holds, open_roles(task), task.exception) == (head, False, (), [], None)
        assert set(forge.checks[head].values()) == {CheckState.PASSED}, "Something red is merged."
        assert forge.base[-1] in forge.commits[head].ancestors, "Something untested is merged."
        verdicts = {each.author: each for each in pull.reviews if each.writer and each.state != "commented"}.values()
        assert all(each.state != "changes_requested" for each in verdicts), "Something opposed is merged."
        heads = [head]
        while heads[-1] in self.made_from:
            heads.append(self.made_from[heads[-1]])
        if when is MergeWhen.APPROVED or WORKFLOW in forge.compare(head).changed:
            assert any(each.state == "approved" and each.head in heads for each in verdicts), "It is unapproved."

    @invariant()
    def each_round_has_causes_of_its_own(self):
        answered = Counter()
        for name, head, text in self.lander.feedback:
            causes = re.findall(r"(?:word|log)-\S+", text) + [f"conflict {head}"] * ("A conflict" in text)
            assert causes, "A round has no cause."
            assert "outsider" not in text, "An outsider's words reach a job."
            assert "is done" not in text, "wipgate answers itself."
            answered.update((name, each) for each in causes)
        assert set(answered.values()) <= {1}, "A cause is answered twice."

    @invariant()
    def rounds_are_bounded(self):
        for name, task in self.lander.tasks.items():
            assert task.round <= MAX_ROUNDS + self.granted[name], "A task passes max_rounds."

    def teardown(self):
        """With all mended, and no person at work, every task comes to an end that it names."""
        if not hasattr(self, "lander") or self.has_failed:
            return
        lander = self.lander
        self.forge.down = set()
        for _ in range(30):
            if not lander.in_flight:
                break
            for work in ("first", "second"):
                self.a_merge_arrives(work, is_killed=False)
            self.a_work_syncs("first", ci_ends=True)
            self.a_merge_arrives("first", is_killed=False)
            self.agents_work(mends=True, changes=True)
            lander.wait(3 * 3600)
        # Only a reading shows whether it would restart the clock of a wait.
        lander.sync()
        self.each_round_has_causes_of_its_own()
        self.rounds_are_bounded()
        for task in lander.tasks.values():
            assert self.has_ended(task), f"A task waits in silence: {task.landing.seen}"

    def has_ended(self, task):
        if is_closed(task) or task.holds or task.exception == CORRECTION_LIMIT:
            return True
        seen = task.landing.seen
        is_for_a_person = seen.status == "awaiting_review" or self.lander.settings.merge is MergeWhen.NEVER
        is_said = seen.status in ("awaiting_review", "ready_to_merge") and is_for_a_person and seen.detail
        ahead = seen.waits_for and self.lander.tasks[seen.waits_for]
        return seen.why_stuck(self.lander.now) or seen.status == "draft" or is_said or (ahead and self.has_ended(ahead))

    @property
    def has_failed(self):
        return sys.exception() is not None


def run(examples, rule_under_test=decide):
    machine = type("Landings", (Landings,), {"rule_under_test": staticmethod(rule_under_test)})
    phases = list(Phase) if rule_under_test is decide else [Phase.generate]
    chosen = settings(max_examples=examples, stateful_step_count=50, phases=phases, report_multiple_bugs=False)
    run_state_machine_as_test(machine, settings=chosen)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("examples", [60, pytest.param(600, marks=pytest.mark.long)])
def test_whatever_happens_on_the_forge(examples):
    run(examples)


def misled(*, task=lambda task: task, request=lambda request: request, answer=lambda answer: answer, **changes):
    """The rule with a fault, which is planted by changing what it is told."""

    def faulty(tasks, reading, chosen, **rest):
        requests = {name: request(each) for name, each in reading.requests.items()}
        answers = {question: answer(each) for question, each in reading.answers.items()}
        return decide(
            map(task, tasks), evolve(reading, requests=requests, answers=answers), evolve(chosen, **changes), **rest
        )

    return faulty


def all_of(items, **changes):
    return items and tuple(evolve(each, **changes) for each in items)


def up_to_date(answer):
    return evolve(answer, merge_base=answer.base_head) if hasattr(answer, "merge_base") else answer


FAULTS = {
    "answered twice": misled(task=lambda task: evolve(task, landing=evolve(task.landing, answered=()))),
    "passes max_rounds": misled(max_rounds=99),
    "outsider's words": misled(reviewers=("bot", "outsider")),
    "unknown is merged": misled(request=lambda it: evolve(it, reviews=it.reviews or (), comments=it.comments or ())),
    "red is merged": misled(request=lambda it: evolve(it, checks=all_of(it.checks, state=CheckState.PASSED))),
    "untested is merged": misled(answer=up_to_date),
    "is unapproved": misled(request=lambda it: evolve(it, reviews=all_of(it.reviews, head=it.head))),
    "waits in silence": misled(task=lambda task: evolve(task, landing=evolve(task.landing, seen=None))),
}


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    with pytest.raises(AssertionError, match=fault):
        run(3000, FAULTS[fault])
