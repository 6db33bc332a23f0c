"""Configuration files: JSON, YAML or TOML to a `Config`."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve
from returns.result import Failure, Result

from wipgate.policy import Config, Fault, parse_config
from wipgate.policy._config import Build, combine, config_notes, parse_builds, to_document

from .._errors import InputError, accepted
from .json_ import parse_json
from .paths import File
from .text import BYTES_MAX, LEVELS_MAX, ONLY_COMMENTS, TOO_DEEP, Malformed, is_deeper, read_text

T = TypeVar("T")
FAULTS_SHOWN = 200

# Where standard input and a shell's <(...) have their names.
_STREAM_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")

Source = File | Mapping[str, Any] | Config


def load_config(source: Source) -> tuple[str, Config]:
    """The configuration in a file or a mapping, with a name for it."""
    name, config = parse_source(source, parse_config)
    folder = os.path.dirname(name)
    return name, _anchored(config, "" if folder in _STREAM_FOLDERS else folder)


def load_together(sources: Iterable[Source]) -> Config:
    """Each section may come from one of them."""
    return accepted(combine([load_config(source) for source in sources]))


def load_builds(source: Source) -> Mapping[str, Build]:
    """The builds that a repository's own file defines."""
    name, (builds, ignored) = parse_source(source, parse_builds)
    if ignored:
        warnings.warn(f"{name}: only the instance sets limits, so this is ignored: {', '.join(ignored)}.", stacklevel=3)
    return builds


def _anchored(config: Config, folder: str) -> Config:
    """A relative path means the same from wherever a scheduler starts: it is taken from the file's folder."""

    def whole(path: str | None) -> str | None:
        return path and (path if path.startswith("~") else os.path.abspath(os.path.join(folder, path)))

    if options := config.freshness:
        command = options.command
        if command and os.sep in command[0]:
            command = (os.path.expanduser(str(whole(command[0]))), *command[1:])
        options = evolve(
            options,
            command=command,
            mirror=whole(options.mirror),
            receipts_path=whole(options.receipts_path),
            token_file=whole(options.token_file),
        )
    return evolve(config, freshness=options, freshness_receipts_path=whole(config.freshness_receipts_path))


def parse_source(source: Source, parse: Callable[[Any], Result[T, tuple[Fault, ...]]]) -> tuple[str, T]:
    """A name for the source, and what `parse` makes of it. One error has the faults of its syntax and its content."""
    faults: list[str] = []
    if isinstance(source, Mapping | Config):
        name, document = "the configuration", to_document(source) if isinstance(source, Config) else source
    else:
        name, document = os.fspath(source), read_document(Path(source), faults)
    config = parse(document)
    if isinstance(config, Failure):
        faults.extend(map(str, config.failure()))
    if faults:
        raise _invalid_config(name, faults)
    for note in config_notes(document):
        warnings.warn(f"{name}: {note}", stacklevel=2)
    return name, config.unwrap()


def read_document(path: Path, faults: list[str]) -> Any:
    text = read_text(path, BYTES_MAX)
    try:
        document = _PARSERS.get(path.suffix.lower(), _parse_any)(text, faults)
        if is_deeper(document, LEVELS_MAX):
            raise Malformed(TOO_DEEP)
    except (Malformed, RecursionError) as error:
        fault = f"{error}{_paste_hint(text)}" if isinstance(error, Malformed) else TOO_DEEP
        raise _invalid_config(str(path), [*faults, fault]) from error
    return document


def _paste_hint(text: str) -> str:
    """What text copied from a chat or a web page brings along, and no parser names."""
    if text.lstrip().startswith("```"):
        return "; remove the Markdown fence (```) around the text"
    if found := re.search(r"(?m)(?:^|[:=,-]) *+\xa0|\xa0[:=]", text):
        line = text.count("\n", 0, found.start()) + 1
        return f"; replace the no-break space (U+00A0) in line {line} with a plain one"
    return ""


def _invalid_config(name: str, faults: list[str]) -> InputError:
    if len(faults) == 1:
        return InputError("invalid_config", f"{name}: {faults[0]}")
    more = [f"and {len(faults) - FAULTS_SHOWN:,} more"] if len(faults) > FAULTS_SHOWN else []
    lines = "".join(f"\n  {fault}" for fault in (*faults[:FAULTS_SHOWN], *more))
    return InputError("invalid_config", f"{name} has {len(faults):,} faults:{lines}")


def _parse_yaml(text: str, faults: list[str]) -> object:
    from .yaml_ import parse_yaml

    return parse_yaml(text, faults)


def _parse_toml(text: str, _: list[str]) -> object:
    import tomllib

    # tomllib takes quadratic time and memory over one long dotted key.
    key = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
    if re.search(rf"(?m)(?:^[ \t\[]*+|[{{,][ \t]*+)(?:{key}[ \t]*+\.[ \t]*+){{{4 * LEVELS_MAX}}}", text):
        raise Malformed(TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise Malformed(f"is not valid TOML: {str(error)[:200]}") from error
    if not document:
        raise Malformed(ONLY_COMMENTS)
    return document


def _parse_any(text: str, faults: list[str]) -> object:
    """For a name that does not tell the format, such as a pipe's."""
    if text.lstrip().startswith("{"):
        return parse_json(text, faults)
    first = next((line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")), "")
    return (_parse_toml if re.match(r"\[|[^:]*=", first) else _parse_yaml)(text, faults)


_PARSERS: Mapping[str, Callable[[str, list[str]], object]] = {
    ".json": parse_json,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
    ".toml": _parse_toml,
}
