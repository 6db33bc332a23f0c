"""What the releases promised, as lines of text, one fact a line. Each must stay true, whatever is added.

`OWNER requires X` runs the other way: such a line may go, and may not appear for an owner that is recorded.
"""

import ast
import inspect
import re
import typing
from enum import Enum
from functools import cache
from types import NoneType

import attrs
import click

from . import HERE, manual, package, schemas

REQUIRES = " requires "

# The manual has a caller build these, though none of its snippets does.
PASSED_IN = {
    *("Binding", "BoundFile", "Checkout", "ExecutorRecord", "Hold", "Inputs", "NativeProof", "Probe", "ProcessId"),
    *("Reading", "RunSpan", "Session", "Worktree"),
}
# Of these classes, only the first argument and these members are public.
PARTLY_PUBLIC = {"Task": ("name", "repository", "generation", "inputs", "hold")}
PROTOCOLS = {"__bool__", "__contains__", "__enter__", "__exit__", "__aenter__", "__aexit__"}

# Where a code is put together, what its blank stands for. test_pins.py provokes these.
CODE_BLANKS = {
    "invalid_{}": ["branch", "head", "lane", "limit", "offset", "pool"],
    "run_{}": ["cancelled"],
    "unknown_{}": ["dispatch", "enrollment"],
}
HOOK_VARIABLES = ["WIPGATE_BARE", "WIPGATE_COMMIT", "WIPGATE_FIRE", "WIPGATE_REPOSITORY"]
# Only wipgate's own git hook reads it.
OWN_VARIABLES = {"WIPGATE_EXPECTED_HEAD"}


def public_objects():
    return {
        f"{module.__name__.removeprefix('wipgate.')}.{name}": getattr(module, name)
        for module in package.public_modules()
        for name in module.__all__
    }


def is_constructed(cls):
    if issubclass(cls, Enum | Exception):
        return False
    was = any(line.endswith(f".{cls.__name__}.__init__") for line in recorded("python"))
    return was or cls.__name__ in PASSED_IN or manual.calls(cls.__name__)


def members(cls):
    for name in PARTLY_PUBLIC.get(cls.__name__) or dir(cls):
        if (not name.startswith("_") or name in PROTOCOLS) and not hasattr(Exception, name):
            yield name, getattr(cls, name)


def python(words=None):
    """What can be written with these words. With none, all that is true today of the names that are pinned.

    A class that has no pinned name is described where a call returns it.
    """

    def is_shown(word):
        return words is None or word in words or word in PROTOCOLS

    names = {
        each: name
        for name, each in public_objects().items()
        if (name in recorded("python") if words is None else is_shown(name.rpartition(".")[2]))
    }

    def value(path, hint, within=()):
        """The path of each attribute, with its type. [] is an element, and ok and failure are a Result's sides."""
        options = package.without_none(hint)
        kinds = []
        for option in options:
            kind, inside = package.shape(option)
            if kind == "plain" and option in names:
                kinds.append(names[option])
            elif kind == "plain" and isinstance(option, type) and option.__module__.startswith("wipgate."):
                kinds.append("str" if issubclass(option, Enum) else "object")
                if option not in within:
                    yield from body(path, option, (*within, option))
            elif kind == "plain":
                kinds.append("None" if option in (None, NoneType) else getattr(option, "__name__", "Any"))
            else:
                kinds.append(kind)
                steps = {"many": ["[]"], "mapping": ["[key]", "[]"], "result": ["[ok]", "[failure]"]}
                for step, each in zip(steps.get(kind, [f"[{n}]" for n in range(len(inside))]), inside, strict=True):
                    yield from value(path + step, each, within)
        optional = NoneType in typing.get_args(hint) and package.shape(hint)[0] == "union"
        yield f"{path}: {' | '.join(sorted(kinds) + ['None'] * optional)}"

    def body(path, cls, within=()):
        if issubclass(cls, Enum):
            yield from (f"{path} may be {each.value}" for each in cls if is_shown(each.value))
            yield from (f"{path} has {each.name} = {each.value}" for each in cls if is_shown(each.name))
            return
        for name, member in members(cls):
            if not is_shown(name):
                continue
            if name in PROTOCOLS:
                yield f"{path}.{name}"
            elif isinstance(member, property):
                yield from value(f"{path}.{name}", package.hints(member.fget)["return"], within)
            elif inspect.isroutine(member):
                yield from function(f"{path}.{name}", member, within)
            else:
                yield from value(f"{path}.{name}", package.hints(cls)[name], within)

    def function(path, subject, within=()):
        yield from signature(path, subject, is_shown)
        returned = package.hints(getattr(subject, "__func__", subject))["return"]
        if inspect.isgeneratorfunction(getattr(subject, "__wrapped__", None)):
            enter = "__aenter__" if subject.__qualname__.startswith("Async") else "__enter__"
            yield from value(f"{path}().{enter}()", typing.get_args(returned)[0], within)
        elif inspect.iscoroutinefunction(subject):
            yield from value(f"await {path}()", returned, within)
        else:
            yield from value(f"{path}()", returned, within)

    for subject, name in names.items():
        if not isinstance(subject, type):
            yield from function(name, subject)
            continue
        yield name
        yield from body(name, subject)
        if is_constructed(subject):
            yield from signature(f"{name}.__init__", subject, is_shown)
        if issubclass(subject, Exception):
            yield from (f"{name} is a {names[each]}" for each in subject.__mro__[1:] if each in names)
            yield from (f"{name}.{attribute}" for attribute in vars(subject("code", "words")) if is_shown(attribute))


def parameters(subject):
    found = [each for each in inspect.signature(subject).parameters.values() if each.name != "self"]
    return found[:1] if subject.__name__ in PARTLY_PUBLIC else found


def signature(path, subject, is_shown=lambda _: True):
    yield path
    for place, each in enumerate(parameters(subject), 1):
        if each.kind is each.VAR_KEYWORD:
            (options,) = typing.get_args(package.hints(subject)[each.name])
            yield from (f"{path} takes {name}=" for name in options.__annotations__ if is_shown(name))
            continue
        if each.kind is each.VAR_POSITIONAL:
            yield f"{path} takes more arguments from place {place}"
            continue
        if each.default is not each.empty and not is_shown(each.name):
            continue
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{path} takes {each.name}="
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{path} takes {each.name} in place {place}"
        if each.default is each.empty:
            yield f"{path}{REQUIRES}{each.name}"
        elif each.default is not None and each.default is not attrs.NOTHING and each.default != ():
            yield f"{path} has the default {each.name}={each.default!r}"


def command_line():
    for words, command in package.commands().items():
        path = f"wipgate {words}".strip()
        yield path
        if getattr(command, "runs", False):
            yield f"{path} takes -- COMMAND"
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        for each in command.params:
            is_argument = each in arguments
            name = f"argument {arguments.index(each) + 1}" if is_argument else each.opts[0]
            value = "" if is_argument or each.is_flag else " VALUE"
            for spelling in [name] if is_argument else each.opts + each.secondary_opts:
                yield f"{path} takes {spelling}{value}"
            if each.multiple or each.nargs == -1:
                yield f"{path} repeats {name}"
            if each.required:
                yield f"{path}{REQUIRES}{name}"
            if each.default and isinstance(each.default, str | int | float):
                yield f"{path} has the default {name} {each.default}"
            yield from (f"{path} accepts {name} {choice}" for choice in getattr(each.type, "choices", ()))


def exit_statuses():
    """test_schemas.py holds each command to the status that it gives."""
    (module,) = (each for each in package.modules() if hasattr(each, "MUST_WAIT") and hasattr(each, "BAD_INPUT"))
    return (f"{value} {name.lower()}" for name, value in vars(module).items() if name.isupper())


def _nodes(kind):
    return ((module, node) for module in package.modules() for node in package.nodes(module) if isinstance(node, kind))


def _texts(pattern):
    found = (node.value for _, node in _nodes(ast.Constant))
    return {text for text in found if isinstance(text, str) and re.fullmatch(pattern, text)}


def error_codes():
    """The first argument of whatever refuses or raises, and the families that are kept in tables."""
    yield from _texts(r"(store|http)_[a-z_]+")
    for module, call in _nodes(ast.Call):
        called, first = getattr(call.func, "id", None), call.args[0] if call.args else None
        cls = vars(module).get(called)
        raises = isinstance(cls, type) and issubclass(cls, package.named("WipgateError"))
        codes = list(_codes(module, first)) if raises or called in ("refuse", "Refusal", "_fail") else []
        if called == "checked" and isinstance(first, ast.Constant):
            codes = [f"invalid_{first.value.replace(' ', '_')}"]
        yield from codes
        if called in ("checked", "refuse", "Refusal", "InputError"):
            yield from (f"{code} refuses an input" for code in codes)


def _codes(module, node):
    match node:
        case ast.Constant(str(code)):
            yield code
        case ast.Name(name) if isinstance(vars(module).get(name), str):
            yield vars(module)[name]
        case ast.IfExp(_, one, other):
            yield from (*_codes(module, one), *_codes(module, other))
        case ast.JoinedStr(parts):
            form = "".join(each.value if isinstance(each, ast.Constant) else "{}" for each in parts)
            yield from map(form.format, CODE_BLANKS.get(form, ()))


def environment():
    """test_pins.py shows that a hook gets its four, whose names are put together."""
    return [*_texts(r"(WIPGATE|HERDR|RM_FRESHNESS)_[A-Z_]+") - OWN_VARIABLES, *HOOK_VARIABLES]


def server():
    """From the answers of a real `wipgate serve` over the oldest kept store."""
    from prometheus_client.parser import text_string_to_metric_families

    from . import kept

    with kept.scratch(), kept.serving(kept.readable(kept.open_copy(kept.FORMATS[0], "sqlite"))) as get:
        for route in re.findall(r"(?<= )/[\w.]*\w|(?<= )/", get("/none")[2]):
            status, kind, _ = get(route)
            yield f"GET {route} gives {status} {kind}"
        for family in text_string_to_metric_families(get("/metrics")[2]):
            yield f"{family.type} {family.name}"
            for labels in {tuple(sorted(each.labels)) for each in family.samples if each.labels}:
                yield f"{family.type} {family.name} has the labels {', '.join(labels)}"


def json_keys():
    """What an output always has must stay. What the configuration needs may only lessen."""

    def resolved(schema, root):
        return root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def visit(path, schema, root):
        schema = resolved(schema, root)
        is_input = path.startswith("config")
        options = schema.get("anyOf", [])
        types = [resolved(each, root).get("type", []) for each in options or [schema]]
        kinds = [kind for each in types for kind in ([each] if isinstance(each, str) else each)]
        if is_input:
            yield path
            yield from (f"{path} accepts {kind}" for kind in kinds)
        else:
            yield f"{path}: {' | '.join(sorted(set(kinds))) or 'any'}"
        if "const" in schema:
            yield f"{path} is {schemas.text(schema['const'])}"
        yield from (f"{path} may be {each}" for each in schema.get("examples", ()))
        for key in schema.get("required", ()):
            yield f"{path}{REQUIRES}{key}" if is_input else f"{path}.{key} is always there"
        for key, each in schema.get("properties", {}).items():
            yield from visit(f"{path}.{key}", each, root)
        for step, inner in (("[]", schema.get("items")), (".*", schema.get("additionalProperties"))):
            if isinstance(inner, dict):
                yield from visit(path + step, inner, root)
        for each in options:
            yield from (line for line in visit(path, each, root) if not line.startswith(f"{path}: "))

    for name, schema in schemas.generate().items():
        yield from visit(name, schema, schema)
    yield from (f"wipgate {words} prints {name}" for name, each in schemas.PRINTED_BY.items() for words in each)


SUBJECTS = {
    "python": python,
    "commands": command_line,
    "exit-statuses": exit_statuses,
    "error-codes": error_codes,
    "environment": environment,
    "server": server,
    "json": json_keys,
}


def file_of(subject):
    return HERE / "pins" / f"{subject}.txt"


@cache
def recorded(subject):
    return set(file_of(subject).read_text().splitlines()) if file_of(subject).exists() else set()


def promised(subject):
    """What a release of today's code would promise. A name stays promised when the manual drops it."""
    if subject == "python":
        return set(python(manual.words() | set(re.findall(r"\w+", " ".join(recorded(subject))))))
    return set(SUBJECTS[subject]())


def broken(subject):
    return breaks(recorded(subject), set(SUBJECTS[subject]()))


def breaks(then, now):
    gone = [f"no longer true: {line}" for line in then - now if REQUIRES not in line]
    stricter = [f"new demand: {line}" for line in now - then if REQUIRES in line and line.split(REQUIRES)[0] in then]
    return sorted(gone + stricter)
