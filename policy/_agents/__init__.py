"""What a coding agent's own output says of its job: what it has used, an error, a spent quota."""

from .commands import why_not_trusted
from .ending import check_one_program, unheard, with_heard
from .events import EVENT_BYTES_MAX, Events
from .heard import Heard
from .readers import AGENTS
from .stream import MESSAGE_CHARACTERS_MAX, Stream, Told, read_stream
