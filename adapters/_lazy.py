"""Names and values that are got at their first use, so that a program pays only for the parts that it uses."""

import importlib
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def lazy_names(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, from the module of each name."""

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name], package), name)

    return find, lambda: list(homes)


class LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name
        self._module: ModuleType | None = None

    def __getattr__(self, attribute: str) -> object:
        self._module = self._module or importlib.import_module(self._name)
        return getattr(self._module, attribute)


def lazy_modules(package: str, names: str) -> list[LazyModule]:
    """Unlike an import within a function, these also serve annotations, where `typing.get_type_hints` needs them."""
    return [LazyModule(f"{package}.{name}") for name in names.split()]


class lazy_property(Generic[T]):
    """For one that may wait. In Python 3.11, `cached_property` has one lock for all instances, in all threads."""

    def __init__(self, find: Callable[[Any], T]) -> None:
        self._find = find

    def __get__(self, instance: object, _: object = None) -> T:
        if instance is None:
            # As `abc` and `inspect` look at the class.
            return self  # type: ignore[return-value]
        found = vars(instance)[self._find.__name__] = self._find(instance)
        return found
