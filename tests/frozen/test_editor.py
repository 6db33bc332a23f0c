"""What makes the library pleasant in an editor holds for every public name."""

import ast
import doctest
import inspect
import re
import shutil
import typing
from enum import Enum
from functools import cached_property

import attrs
import pytest

from frozen import package, pins
from support import ROOT

PUBLIC = pins.public_objects()
# No call of the library reaches these.
COMMAND_LINE = ("wipgate.adapters._cli", "wipgate.adapters._messages", "wipgate.adapters._web")
OTHER_PROGRAMS = ("codex exec", "systemctl --user enable --now", "--format=%(refname)", "--format=%h", "diff --git ")


def methods(cls):
    """By name, the function behind each public method and property."""
    for name, member in () if issubclass(cls, Enum) else pins.members(cls):
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if inspect.isroutine(function):
            yield name, getattr(function, "__func__", function)


def with_methods():
    for path, subject in PUBLIC.items():
        yield path, subject
        if isinstance(subject, type):
            yield from ((f"{path}.{name}", function) for name, function in methods(subject))


def classes_in(hint):
    if isinstance(hint, type) and hint.__module__.startswith("wipgate."):
        yield hint
    for each in typing.get_args(hint):
        yield from classes_in(each)


def results(subject):
    """The hints of what a function returns, or of what a class's attributes and methods give."""
    if not isinstance(subject, type):
        return [typing.get_type_hints(subject)["return"]]
    hints = typing.get_type_hints(subject)
    fields = [hints[name] for name, _ in pins.members(subject) if name in hints] if attrs.has(subject) else []
    return fields + [hint for _, function in methods(subject) for hint in results(function)]


def test_every_public_name_and_method_has_a_docstring_of_its_own():
    def has_one(subject):
        # A class does not inherit `__doc__`, but a named tuple or a dataclass makes one up from its signature.
        return subject.__doc__ and not subject.__doc__.startswith(f"{subject.__name__}(")

    assert [path for path, each in with_methods() if not has_one(each) and not path.endswith("__")] == []


def test_the_hints_of_every_public_name_and_method_resolve_with_no_help():
    unresolved = {}
    for path, subject in with_methods():
        try:
            typing.get_type_hints(subject)
        except NameError as error:
            unresolved[path] = error.name
    assert unresolved == {}


def test_every_class_that_a_public_call_returns_can_be_imported():
    reached = {cls for subject in PUBLIC.values() for hint in results(subject) for cls in classes_in(hint)}

    assert PUBLIC["policy.status.Tile"] in reached
    assert sorted(f"{cls.__module__}.{cls.__name__}" for cls in reached - set(PUBLIC.values())) == []


def test_no_text_of_the_library_names_a_flag_of_the_command_line():
    flags = {flag for command in package.commands().values() for each in command.params for flag in each.opts}
    named = [
        f"{module.__name__}:{node.lineno} {flag}"
        for module in package.modules()
        if not module.__name__.startswith(COMMAND_LINE)
        for node in package.nodes(module)
        # A text of one word is an argument for another program, such as git.
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value
        for flag in re.findall(r"--[a-z][a-z-]*", node.value)
        # No method migrates a store, so that error gives the whole command.
        if flag in flags and not any(text in node.value for text in (*OTHER_PROGRAMS, "wipgate store migrate"))
    ]
    assert "--repo" in flags
    assert named == []


@pytest.mark.parametrize(
    ("path", "text"),
    [pytest.param(path, each.__doc__, id=path) for path, each in with_methods() if "Example:" in (each.__doc__ or "")],
)
def test_the_example_in_a_docstring_runs(path, text, tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples" / "config" / "wipgate.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    home = next(name for name in PUBLIC if f"{path}.".startswith(f"{name}.")).rpartition(".")[0]
    names = {name.rpartition(".")[2]: each for name, each in PUBLIC.items() if name.rpartition(".")[0] == home}
    example = doctest.DocTestParser().get_doctest(text, names, path, None, None)

    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)

    assert attempted > 0
    assert failed == 0
