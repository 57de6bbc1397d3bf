"""The SDK's own client, talking to a real `backtrail mcp` process."""

import os
import sys
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def call(self, name, *, fails=False, **arguments):
        result = self._portal.call(self._client.call_tool, name, arguments)
        assert result.is_error == fails, result.content
        return result

    def text(self, name, **arguments):
        return "\n".join(block.text for block in self.call(name, **arguments).content)

    def data(self, name, **arguments):
        return self.call(name, **arguments).structured_content


@contextmanager
def connected(env, cwd):
    server = StdioServerParameters(command=sys.executable, args=["-m", "backtrail", "mcp"], env=env, cwd=cwd)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Agent(portal, client)


@pytest.fixture
def agent(history):
    """It works in the project "shop"."""
    with connected(dict(os.environ), history.repository()) as client:
        yield client
