"""mutmut's mutants of each function, method and property of policy/, and how to put one into a running process."""

import ast
import difflib
import importlib
import inspect
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import libcst
from mutmut.mutation.file_mutation import create_mutations, deep_replace
from survey import POLICY


class Mutant(NamedTuple):
    name: str
    path: Path
    function: str
    lines: range
    """Those of the changed statement. A test that reaches none of them cannot notice."""
    before: str
    after: str

    def undone(self):
        return self._replace(after=self.before)

    def diff(self):
        lines = difflib.unified_diff(self.before.splitlines(), self.after.splitlines(), n=1, lineterm="")
        return "\n".join([f"# {self.name} line {self.lines[0]}", *(line for line in list(lines)[2:] if line[0] != "@")])


def _functions(tree):
    for node in tree.body:
        members, prefix = (node.body, f"{node.name}.") if isinstance(node, ast.ClassDef) else ([node], "")
        yield from ((prefix + member.name, member) for member in members if isinstance(member, ast.FunctionDef))


def _lines(node):
    return range(node.lineno, node.end_lineno + 1)


def mutants_of(path, wanted):
    """The mutants of a module whose names `wanted` accepts. A name changes only when its own function does."""
    # mutmut passes over decorated functions.
    source = path.read_text().replace("    @property\n", "    # property\n")
    module, mutations, *_ = create_mutations(str(path), source)
    functions = list(_functions(ast.parse(source)))
    counts = Counter()

    @cache
    def text(function):
        return module.code_for_node(function.with_changes(decorators=[], leading_lines=[], lines_after_decorators=[]))

    for mutation in mutations:
        original = mutation.contained_by_top_level_function
        if not isinstance(original, libcst.FunctionDef):
            continue
        span = mutation.source_span
        function, tree = next((name, tree) for name, tree in functions if span.start_line in _lines(tree))
        counts[function] += 1
        name = f"{path.relative_to(POLICY)}:{function}:{counts[function]}"
        if wanted(name):
            statements = (_lines(node) for node in ast.walk(tree) if isinstance(node, ast.stmt))
            lines = min((lines for lines in statements if span.start_line in lines and span.end_line in lines), key=len)
            changed = deep_replace(original, mutation.original_node, mutation.mutated_node)
            yield Mutant(name, path, function, lines, text(original), text(changed))


def plant(mutant):
    """Change the function in place, so that every reference to it sees the mutant. False if the import would fail."""
    parts = mutant.path.relative_to(POLICY).with_suffix("").parts
    module = importlib.import_module(".".join(["wipgate.policy", *parts]).removesuffix(".__init__"))
    class_name, _, name = mutant.function.rpartition(".")
    member = inspect.getattr_static(getattr(module, class_name) if class_name else module, name)
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    names = dict(vars(module))
    exec(compile(f"from __future__ import annotations\n{mutant.after}", mutant.path, "exec"), names)
    for part in ("__code__", "__defaults__", "__kwdefaults__"):
        setattr(function, part, getattr(names[name], part))
    if parts == ("_wire",):  # Its converter keeps the hooks that the old code made.
        try:
            module._CONVERTER = module._make_converter()
        except Exception:
            return False
    return True
