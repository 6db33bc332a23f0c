"""Listening to what a command prints while it does its job."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial

from attrs import evolve

from wipgate.policy._agents import EVENT_BYTES_MAX, MESSAGE_CHARACTERS_MAX, Heard, Stream, unheard, with_heard
from wipgate.policy._output import OUTPUT_BYTES_MAX, to_keep
from wipgate.policy._queue import Ending
from wipgate.policy._secrets import masked, secrets_in
from wipgate.policy._stops import Stops, cause_to_end, is_over, with_cause, without_secrets
from wipgate.policy._tasks import JobOutcome

from ..._system.child import Spawning
from ..._system.tap import Channel, Lines, Tap

_STDOUT, _STDERR = 1, 2
# More than is kept, since colours and secrets are taken out of it.
_HELD_BYTES = 2 * OUTPUT_BYTES_MAX


class Listener:
    """It holds the end of both streams. An agent's standard output is read as its events, and held in words.

    `output_at` is when the silence was last broken, on the monotonic clock. `changes` counts what it has heard.
    It `minds_silence` if it would hear any sign of life, and has no limit of its own.
    """

    def __init__(self, agent: str | None, silence_max: float | None) -> None:
        self._agent, self._stream = agent, Stream(agent) if agent else None
        self.stops = Stops(silence_max)
        self._cause: str | None = None
        self._last_asked_of = Heard()
        self._events = Lines(self._hear_line, EVENT_BYTES_MAX)
        self._channels: list[Channel] = []
        self._tap: Tap | None = None
        self._variables: Mapping[str, str | None] = {}
        # A line joins the others once it is whole, so that the other stream cannot cut a secret in two.
        self._whole, self._begun, self._holding = bytearray(), {_STDOUT: b"", _STDERR: b""}, threading.Lock()
        self._quiet_since = self._unfinished_at = time.monotonic()
        self.output_at: float | None = None
        self.changes, self.minds_silence = 0, False

    def before(self, to: Spawning, variables: Mapping[str, str | None], *, queued: bool) -> Spawning:
        """Where the command must write, for its output to be heard and to go where `to` says.

        A job that is not `queued` keeps a terminal, which goes unheard, unless an agent or a limit on silence needs it.
        Nobody would try such a job again, so it can also print when this process is gone.
        """
        keeps_terminal = not queued and self.stops.silence_max is None
        inlet = partial(self._inlet, lasts=not queued)
        self._variables, self._quiet_since = variables, time.monotonic()
        out, err = to.get("stdout") or _own(_STDOUT), to.get("stderr") or _own(_STDERR)
        streams = Spawning()
        if self._stream:
            streams["stdout"] = inlet(out, self._events.feed)
        elif not (keeps_terminal and out and os.isatty(out)):
            streams["stdout"] = inlet(out, lambda chunk: self._hear(_STDOUT, chunk))
        if "stdout" in streams and not self._stream and out and err and os.path.sameopenfile(out, err):
            # One pipe keeps them in order.
            streams["stderr"] = streams["stdout"]
        elif not (keeps_terminal and err and os.isatty(err)):
            streams["stderr"] = inlet(err, lambda chunk: self._hear(_STDERR, chunk))
        hears_all = bool(self._stream) or len(streams) == len(self._begun)
        self.minds_silence = hears_all and self.stops.silence_max is None
        self._tap = Tap(self._channels, self._excuse_silence)
        return to | streams

    @property
    def heard(self) -> Heard:
        return self._stream.heard if self._stream else Heard()

    def must_end(self) -> bool:
        heard, now = self.heard, time.monotonic()
        self._last_asked_of = heard
        self._unfinished_at = self._unfinished_at if heard.final else now
        silent, final = now - self._quiet_since, now - self._unfinished_at
        self._cause = cause_to_end(self.stops, heard, silent_seconds=silent, final_seconds=final)
        return self._cause is not None

    def is_over(self, outcome: JobOutcome) -> bool:
        """A final event that only answers our signal does not count."""
        return all(is_over(self.stops, each, outcome) for each in (self._last_asked_of, self.heard))

    def completed(self, ending: Ending) -> Ending:
        """With all that the output adds to it."""
        ending = with_cause(with_heard(ending, self.heard), self.stops, self._cause, self.heard)
        if self._stream and (said := self._stream.last_message.strip()):
            ending = evolve(ending, last_message=masked(said, self.secrets)[:MESSAGE_CHARACTERS_MAX])
        return without_secrets(ending, self.secrets) if ending.problem or ending.result.report else ending

    @cached_property
    def secrets(self) -> frozenset[str]:
        """Ours, whether or not the command has got them, and its own."""
        return secrets_in(os.environ) | secrets_in({name: value for name, value in self._variables.items() if value})

    def output(self) -> str:
        """As the store keeps it."""
        with self._holding:
            output = bytes(self._whole) + b"\n".join(filter(None, self._begun.values()))
        return to_keep(output, self.secrets) if output else ""

    def end(self) -> None:
        """Once the command is gone, hear the last of it."""
        if self._tap:
            self._tap.end()
        self._events.end_line()

    def close(self, is_in_a_hurry: Callable[[], bool]) -> None:
        """Wait for the readers."""
        for each in self._channels:
            if each.outlet:
                each.outlet.flush(is_in_a_hurry)
            each.close()

    @property
    def is_stalled(self) -> bool:
        return any(each.outlet and each.outlet.is_stalled for each in self._channels)

    def warn(self, ending: Ending) -> None:
        faults = {f"A job's log is incomplete: {each.fault.strerror}." for each in self._channels if each.fault}
        for warning in filter(None, (*faults, self._agent and unheard(self._agent, ending, self.heard))):
            if not self.is_stalled:
                with suppress(OSError):
                    warnings.warn(warning, stacklevel=1)

    def _inlet(self, target: int | None, hear: Callable[[bytes], object], *, lasts: bool) -> int:
        self._channels.append(channel := Channel(target, hear, lasts=lasts))
        return channel.inlet

    def _hear_line(self, line: bytes) -> None:
        assert self._stream is not None
        told = self._stream.hear(line, datetime.now(UTC))
        self._hold(_STDOUT, told.words.encode(errors="replace"), breaks_silence=told.is_event)

    def _hear(self, stream: int, chunk: bytes) -> None:
        self._hold(stream, chunk, breaks_silence=self._stream is None)

    def _hold(self, stream: int, chunk: bytes, *, breaks_silence: bool) -> None:
        with self._holding:
            whole, line_end, begun = (self._begun[stream] + chunk).rpartition(b"\n")
            self._begun[stream] = begun[-_HELD_BYTES:]
            self._whole += whole + line_end
            del self._whole[:-_HELD_BYTES]
            if breaks_silence:
                self.output_at = self._quiet_since = time.monotonic()
            self.changes += 1

    def _excuse_silence(self) -> None:
        self._quiet_since = time.monotonic()


def _own(stream: int) -> int | None:
    """None if it was closed. Its number may then be that of a file of ours."""
    with suppress(OSError):
        return stream if os.get_inheritable(stream) else None
    return None
