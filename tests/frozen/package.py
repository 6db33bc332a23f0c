"""Looking into the installed package without naming its private modules, which may move."""

import ast
import importlib
import pkgutil
import typing
from collections.abc import Callable, Mapping
from functools import cache
from os import PathLike
from types import NoneType, UnionType

import attrs
import click

ROOTS = ("wipgate.policy", "wipgate.adapters")


@cache
def modules():
    found = [importlib.import_module(root) for root in ROOTS]
    below = [each.name for root in found for each in pkgutil.walk_packages(root.__path__, f"{root.__name__}.")]
    return found + [importlib.import_module(name) for name in below]


def public_modules():
    return [module for module in modules() if "._" not in module.__name__]


@cache
def syntax(module):
    with open(module.__file__, encoding="utf-8") as file:
        return ast.parse(file.read())


@cache
def nodes(module):
    return list(ast.walk(syntax(module)))


@cache
def named(name):
    """The one class or function of that name, wherever it is defined."""
    found = [vars(module)[name] for module in modules() if name in vars(module)]
    (one,) = {each for each in found if getattr(each, "__module__", "").startswith("wipgate.") and callable(each)}
    return one


@cache
def hints(subject):
    """attrs also annotates a class with its cached properties, which are not fields."""
    found = typing.get_type_hints(subject)
    return {name: found[name] for name in attrs.fields_dict(subject)} if attrs.has(subject) else found


def shape(hint):
    """A kind, and the types inside it. The kinds do not depend on how a version of Python prints an annotation."""
    origin, inside = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return "union", inside
    if origin is None or origin in (type, Callable, PathLike, typing.Literal):
        return "plain", ()
    if issubclass(origin, Mapping):
        return "mapping", inside
    if origin.__name__ == "Result" or (origin is tuple and ... not in inside):
        return origin.__name__.lower(), inside
    return "many", inside[:1]


def without_none(hint):
    kind, inside = shape(hint)
    return [each for each in inside if each is not NoneType] if kind == "union" else [hint]


@cache
def commands():
    """By the words that call them. The root is ""."""
    found = {}

    def visit(words, command):
        found[words] = command
        if isinstance(command, click.Group):
            context = click.Context(command)
            for name in command.list_commands(context):
                visit(f"{words} {name}".strip(), command.get_command(context, name))

    groups = {each for module in modules() for each in vars(module).values() if isinstance(each, click.Group)}
    (root,) = (each for each in groups if each.name == "wipgate")
    visit("", root)
    return found


def runnable_commands():
    return {words for words, command in commands().items() if not isinstance(command, click.Group)}
