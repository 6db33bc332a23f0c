"""What a coding agent's own output says of its job: what it has used, an error, a spent quota."""

from .ending import check_one_program, with_heard
from .heard import Heard
from .readers import AGENTS, LINE_BYTES_MAX, read_line
