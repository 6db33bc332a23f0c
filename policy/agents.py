"""What a coding agent's own output says of its job: what it has used, an error, a spent quota."""

from ._agents import read_stream

__all__ = ["read_stream"]
