"""What a coding agent's own output says of its job: what it has used, an error, a spent quota."""

from ._agents import Heard, read_stream, with_heard

__all__ = ["Heard", "read_stream", "with_heard"]
