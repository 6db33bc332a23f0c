"""The table of commands. A command's module is imported only when it runs."""

import importlib
from typing import Any

import click

# By part, in the order of --help; each command with its module.
COMMANDS = {
    "A night's run": {
        "init": "setup.configuration",
        "configure": "setup.configuration",
        "admit": "tasks.admission",
        "work": "tasks.queue",
        "status": "status.commands",
        "show": "status.story",
        "explain": "tasks.explain",
        "log": "status.story",
        "retry": "tasks.progress",
        "close": "tasks.admission",
        "hold": "tasks.controls",
        "resume": "tasks.controls",
        "serve": "status.commands",
    },
    "More for tasks": {
        "next": "tasks.queue",
        "cancel": "pools.running",
        "sync": "tasks.sync",
        "ready": "tasks.ready",
        "allow": "tasks.controls",
        "quota": "tasks.controls",
        "spend": "tasks.controls",
        "escalate": "tasks.progress",
        "mcp": "status.mcp",
    },
    "Choosing limits": {
        "advise": "history.advise",
        "replay": "history.replay",
    },
    "Reviews and releases": {
        "report": "tasks.progress",
        "evidence": "tasks.progress",
        "readback": "tasks.progress",
    },
    "Your own foreman, or Herdr's": {
        "start": "tasks.starting",
        "capacity": "tasks.capacity",
        "launch": "tasks.starting",
        "settle": "tasks.admission",
        "record": "tasks.admission",
        "enroll": "tasks.admission",
        "resolve": "tasks.admission",
        "register": "tasks.admission",
        "supervise": "tasks.controls",
        "progression-run": "tasks.starting",
        "workflow-readiness": "tasks.ready",
    },
    "Pools": {
        "run": "pools.running",
        "export forgejo": "pools.export",
        "export:forgejo": "pools.export",
    },
    "Freshness": {
        "freshness run": "freshness.commands",
        "freshness receipts": "freshness.commands",
        "freshness coverage": "freshness.commands",
        "freshness definition": "freshness.definition",
    },
    "The store": {
        "check": "setup.store",
        "store copy": "setup.store",
        "store migrate": "setup.store",
    },
}
GROUPS = {
    "store": "Copy a store, or bring it to the present format.",
    "export": "Write build definitions as another CI system's workflows.",
    "freshness": "Keep data that is derived from repositories fresh, a few at a time.",
}
_MODULES = {name: module for part in COMMANDS.values() for name, module in part.items()}


class Commands(click.Group):
    """The commands whose names begin with `prefix`: all of them, or those of one group."""

    def __init__(self, *args: Any, prefix: str = "", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._prefix = prefix
        own = (name.removeprefix(prefix) for name in _MODULES if name.startswith(prefix))
        self._names = list(dict.fromkeys(name.split()[0] for name in own))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self._names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return None
        name = self._prefix + cmd_name
        return _group(name) if name in GROUPS else _load(name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._names and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            guesses = difflib.get_close_matches(args[0], self._names, n=1)
            ctx.fail(f"No such command {args[0]!r}.{f' Did you mean {guesses[0]}?' if guesses else ''}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self._prefix:
            super().format_commands(ctx, formatter)
            return
        width = max(map(len, _MODULES))
        for part, names in COMMANDS.items():
            with formatter.section(part):
                formatter.write_dl([(f"{name:{width}}", _load(name).get_short_help_str(120)) for name in names])


def _group(name: str) -> click.Group:
    json_option = click.Option(["--json"], is_flag=True, expose_value=False, hidden=True)
    return Commands(name, prefix=f"{name} ", help=GROUPS[name], params=[json_option])


def _load(name: str) -> click.Command:
    module, last_word = importlib.import_module(f"{__package__}.{_MODULES[name]}"), name.split()[-1]
    return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == last_word)
