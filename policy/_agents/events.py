"""Finding the JSON in a program's output: on one line, or indented over many."""

import json

EVENT_BYTES_MAX = 4 * 1024 * 1024

# Gemini CLI writes this before the object that tells of a fatal error.
_ERROR_LABEL = b"[ERROR] "


class Events:
    """Takes the output line by line, and holds no more of it than one event."""

    def __init__(self) -> None:
        self._begun = bytearray()

    @property
    def is_amid_one(self) -> bool:
        return bool(self._begun)

    def ended_by(self, line: bytes) -> list[object]:
        if self._begun and line.startswith((b" ", b"\t")):
            if len(self._begun) <= EVENT_BYTES_MAX:
                self._begun += line
            return []
        begun, line = self._begun, line.removeprefix(_ERROR_LABEL).strip()
        self._begun = bytearray(line if line in (b"{", b"[") else b"")
        if begun and line.startswith((b"}", b"]")):
            # With no line end after it, what the command prints next is on the same line.
            return _parse(bytes(begun) + line[:1]) + self.ended_by(line[1:])
        return _parse(line)


def _parse(text: bytes) -> list[object]:
    if not text.startswith((b"{", b"[")) or len(text) > EVENT_BYTES_MAX:
        return []
    try:
        found = json.loads(text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return []
    # Claude Code's verbose `json` is a list of its stream's events.
    return found if isinstance(found, list) else [found]
