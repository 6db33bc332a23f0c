import os

from ..._extras import require_extra
from ..._system.child import dying_of_interrupt
from ..opening import open_gate, open_named_store, open_pools, store_to_name
from ..options import command


@command()
@dying_of_interrupt()
def mcp() -> None:
    """Answer an agent's questions over MCP, on standard input and output.

    Its tools only read: status, ready, explain, show and log. Inside a job, which WIPGATE_DISPATCH names, it also has
    report and spend, for that job alone.
    """
    require_extra("mcp")
    import asyncio

    from ..._mcp.server import serve, server_of
    from ..._mcp.tools import job_tools, reading_tools

    gate = open_gate()
    tools = reading_tools(gate, open_pools(), store_to_name(open_named_store()))
    if dispatch := os.environ.get("WIPGATE_DISPATCH"):
        tools |= job_tools(gate, dispatch)
    asyncio.run(serve(server_of(tools)))
