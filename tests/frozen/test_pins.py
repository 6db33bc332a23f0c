"""A program that was written from the manual of a release keeps working."""

import inspect
import re
import typing
from enum import StrEnum

import pytest

from wipgate.adapters import Gate, InputError, Pools

from frozen import PINNED_RELEASE, VERSION, package, pins
from support import limits


@pytest.mark.parametrize("subject", pins.SUBJECTS)
def test_what_was_promised_still_holds(subject):
    if broken := pins.broken(subject):
        pytest.fail("\n".join(["This breaks a program that works today. Undo it:", *broken]), pytrace=False)


def test_this_release_is_pinned():
    assert PINNED_RELEASE.read_text().strip() == VERSION, "Pin it with: cd tests && python -m frozen release"


def test_only_what_is_shown_is_pinned():
    lines = set(pins.python({"Gate", "start", "wait", "must_wait"}))

    assert {"adapters.Gate.start takes wait=", "adapters.Gate.start().must_wait: bool"} < lines
    assert "adapters.Gate.start requires task" in lines
    assert [line for line in lines if re.search(r"Pools|admit|timeout|\.reason", line)] == []


def _before(task, role, *, wait=False): ...


@pytest.mark.parametrize(
    ("after", "is_break"),
    [
        (lambda task, role, *, wait=False, timeout=None: ..., False),
        (lambda task, role=None, *, wait=False: ..., False),
        (lambda task, role: ..., True),
        (lambda role, task, *, wait=False: ..., True),
        (lambda name, role, *, wait=False: ..., True),
        (lambda task, *, role, wait=False: ..., True),
        (lambda task, role, *, wait=True: ..., True),
        (lambda task, role, *, wait=False, now: ..., True),
    ],
)
def test_a_break_is_told_from_an_addition(after, is_break):
    assert bool(pins.breaks(set(pins.signature("f", _before)), set(pins.signature("f", after)))) == is_break


def public_callables():
    for name, subject in pins.public_objects().items():
        if not isinstance(subject, type) or pins.is_constructed(subject):
            yield name, subject
        if isinstance(subject, type) and not issubclass(subject, StrEnum):
            methods = ((key, each) for key, each in pins.members(subject) if inspect.isroutine(each))
            yield from ((f"{name}.{key}", each) for key, each in methods if not key.startswith("_"))


def test_only_what_a_call_is_about_is_both_optional_and_positional():
    found = {
        f"{name.rpartition('.')[2]}({each.name})"
        for name, subject in public_callables()
        for each in pins.parameters(subject)
        if each.default is not each.empty and each.kind is not each.KEYWORD_ONLY
    }
    assert found == {
        *("counts(repository)", "from_store(location)", "hold(task)", "of(in_flight)", "of(runs)", "of(tasks)"),
        *("open(location)", "resume(task)", "snapshot_from_state(supervision)", "supervise(name)"),
        *("events(task)", "follow(task)", "holds(task)", "report(file)", "Clock(now)", "temporary_gate(config)"),
        "run(command)",
    }


def test_whatever_a_caller_must_build_has_a_public_name():
    def classes(hint):
        if isinstance(hint, type) and hint.__module__.startswith("wipgate.") and not typing.is_typeddict(hint):
            yield hint
        for each in typing.get_args(hint):
            yield from classes(each)

    # Their fields of other types come from `parse_config`, and from a task's transitions.
    given = {"policy.Config", "policy.tasks.Task", "policy.pools.classify"}
    needed = {
        cls
        for name, subject in public_callables()
        for key, hint in package.hints(getattr(subject, "__func__", subject)).items()
        for cls in classes(hint)
        if key != "return" and name not in given
    }
    assert needed - set(pins.public_objects().values()) == set()


def test_a_public_package_offers_nothing_beside_its_list():
    for module in package.public_modules():
        offered = {name for name in dir(module) if name[0] != "_" and not inspect.ismodule(getattr(module, name))}
        assert offered == set(module.__all__)


def test_the_codes_that_are_put_together_do_occur(folder):
    with Gate.open(folder) as gate, Pools.open(folder) as pools:
        gate.configure(limits())
        for code, call in {
            "invalid_branch": lambda: pools.build("default", repository="a/b", branch="a b").__enter__(),
            "invalid_head": lambda: pools.slot("ci", repository="a/b", head="x"),
            "invalid_lane": lambda: pools.slot("ci", repository="a/b", lane=""),
            "invalid_pool": lambda: pools.slot("", repository="a/b"),
            "invalid_limit": lambda: gate.ready(limit=0),
            "invalid_offset": lambda: gate.ready(offset=-1),
            "unknown_dispatch": lambda: gate.launch("d-1"),
            "unknown_enrollment": lambda: gate.resolve("e-1"),
        }.items():
            with pytest.raises(InputError) as caught:
                call()
            assert caught.value.code == code


def test_a_hook_gets_its_variables(job, forge):
    forge.push("api")
    hook = " && ".join(f'test -n "${name}"' for name in pins.HOOK_VARIABLES)
    assert job.fire(hook=hook).json["counts"]["applied"] == 1
