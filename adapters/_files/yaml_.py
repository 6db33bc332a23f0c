"""YAML with its surprises taken out: keys are text, `010` and `1:30` are no numbers, and no key is lost."""

import re
import sys
from typing import TYPE_CHECKING, Any

import yaml

from wipgate.policy._time import parse_instant

from .text import BYTES_MAX, LEVELS_MAX, ONLY_COMMENTS, TOO_DEEP, Malformed

if TYPE_CHECKING or not yaml.__with_libyaml__:  # noqa: SIM108 (mypy needs a statement)
    _SafeLoader = yaml.SafeLoader
else:
    _SafeLoader = yaml.CSafeLoader

_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9_]*)")


class _Tagged:
    """A value with another tool's tag, such as `!Ref`. It is no fault unless one of our keys has it."""

    def __init__(self, tag: str) -> None:
        self._tag = tag

    def __repr__(self) -> str:
        return f"a value tagged !{self._tag}"


class _Loader(_SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=deep) for key, value in node.value}

    def whole_number(self, node: yaml.ScalarNode) -> object:
        return int(node.value.replace("_", "")) if _DECIMAL.fullmatch(node.value) else node.value

    def fraction(self, node: yaml.ScalarNode) -> object:
        return node.value if ":" in node.value else self.construct_yaml_float(node)

    def time(self, node: yaml.ScalarNode) -> object:
        """Kept as written if that is ISO-8601, so that it reads the same as in JSON."""
        try:
            return node.value if parse_instant(node.value) else self.construct_yaml_timestamp(node).isoformat()
        except ValueError:
            return node.value


_Loader.add_multi_constructor("!", lambda _, tag, __: _Tagged(tag))
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.whole_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.fraction)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.time)


def parse_yaml(text: str, faults: list[str]) -> object:
    try:
        _check_size(text)
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            raise Malformed(ONLY_COMMENTS)
        _check_keys(root, faults, set())
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        words = ", ".join(part for part in (error.context, error.problem) if part)
        mark = error.problem_mark
        if "nesting depth" in words:
            # libyaml looks ahead, and may meet a limit of its own before we count to ours.
            words = TOO_DEEP
        tabbed = mark is not None and "\t" in "".join(text.split("\n")[mark.line : mark.line + 1])
        raise Malformed(f"{_place(mark)}{words}{'; indent YAML with spaces, not tabs' if tabbed else ''}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(max(error.character, 0))), 0)) + 1
        raise Malformed(f"line {line}: has the control character U+{error.character:04X}; remove it") from error
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
        # A tag such as !!bool on a value that is none fails in plain Python, with no place.
        words = str(error).partition("\n")[0]
        raise Malformed(f"is not valid YAML: {words[:200]}") from error


def _check_size(text: str) -> None:
    """Measure the document as its aliases would expand it, before anything is built."""
    sizes: dict[str, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, Loader=_SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor or ""] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor or ""] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_nodes):
                raise Malformed(f"{_place(event.start_mark)}the alias *{event.anchor} contains itself")
            size += sizes.get(event.anchor or "", 0)
        if len(open_nodes) > LEVELS_MAX:
            raise Malformed(f"{_place(event.start_mark)}{TOO_DEEP}")
        if size > BYTES_MAX:
            raise Malformed(f"{_place(event.start_mark)}is larger than 2 MiB once its aliases are expanded")


def _check_keys(node: yaml.Node, faults: list[str], seen: set[int]) -> None:
    if id(node) in seen or isinstance(node, yaml.ScalarNode):
        return
    seen.add(id(node))
    children = node.value
    if isinstance(node, yaml.MappingNode):
        names = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Malformed(f"{_place(key.start_mark)}a key must be text")
            if key.value in names:
                faults.append(f"{_place(key.start_mark)}the key {key.value[:60]!r} is given twice; keep one")
            names.add(key.value)
        children = [value for _, value in node.value]
    for child in children:
        _check_keys(child, faults, seen)


def _place(mark: Any) -> str:
    return "" if mark is None else f"line {mark.line + 1}, column {mark.column + 1}: "


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = None
    if not text.replace("\n", "").isprintable():
        style = '"'
    elif "\n" in text:
        style = '"' if text[0].isspace() else "|"
    elif re.match(r"[-+.]*[0-9]", text):
        # PyYAML would leave 1e3 and 0o7 bare, which are numbers to a YAML 1.2 reader.
        style = "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def yaml_text(document: object) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
