"""The optional parts, and what to say when one is not installed."""

from importlib.util import find_spec

from ._errors import WipgateError

_MODULES = {
    "alerts": ("apprise",),
    "mcp": ("jsonschema", "mcp"),
    "postgres": ("psycopg",),
    "report": ("jinja2", "matplotlib"),
    "web": ("flask", "jinja2", "prometheus_client", "waitress"),
}


def require_extra(name: str) -> None:
    if missing := [module for module in _MODULES[name] if find_spec(module) is None]:
        raise WipgateError(
            "missing_extra",
            f"This needs the extra {name} (missing: {', '.join(missing)}). Install it: pip install 'wipgate[{name}]'",
        )
