"""The MCP server over stdio, and the client that lets the chain readers use one."""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from typing import Any

from treechain.errors import InputError, MissingExtraError, TreechainError
from treechain.graph.graph import Graph
from treechain.graph.tools import Call, Tools, Transport

try:
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import TextContent
except ImportError:
    raise MissingExtraError("the MCP server", "mcp") from None


class GraphServer(MCPServer[Any]):
    def __init__(self, graph: Graph, *, bounded: bool = True) -> None:
        super().__init__("treechain", version=version("treechain"), log_level="WARNING")
        tools = Tools(graph, bounded=bounded)
        self._arguments = {name: signature(getattr(tools, name)).parameters for name in tools.NAMES}
        for name in tools.NAMES:
            # Structured output would repeat the text, and double what the budget must hold.
            self.add_tool(getattr(tools, name), structured_output=False)

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """The SDK drops unknown arguments and hides the text of errors. Both name a cause here."""
        known = self._arguments.get(name, arguments)
        if unknown := sorted(arguments.keys() - known.keys()):
            raise ToolError(f"{name} has no argument {unknown[0]!r}, only: {', '.join(known)}")
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            if isinstance(error.__cause__, TreechainError):
                raise ToolError(str(error.__cause__)) from None
            raise


@contextmanager
def connect(path: str | Path, *options: str, latency_ms: float = 0) -> Iterator[Transport]:
    """Start `treechain serve` on `path` with `options`, and give a transport to it.

    `latency_ms` delays every call, as a network would. The calls of one round overlap.
    """
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "treechain", "serve", str(path), *options]
    )

    async def call(client: Client, tool: str, arguments: Any) -> Any:
        await asyncio.sleep(latency_ms / 1000)
        return await client.call_tool(tool, dict(arguments))

    async def together(client: Client, calls: Sequence[Call]) -> list[Any]:
        return await asyncio.gather(*(call(client, *each) for each in calls))

    def send(calls: Sequence[Call]) -> list[str]:
        texts = []
        for result in portal.call(together, client, calls):
            text = "".join(part.text for part in result.content if isinstance(part, TextContent))
            if result.is_error:
                raise InputError(text)
            texts.append(text)
        return texts

    failure = None
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(command)) as client,
    ):
        try:
            yield send
        except Exception as error:  # raised outside, or the SDK's task group would wrap it
            failure = error
    if failure:
        raise failure
