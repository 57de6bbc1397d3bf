"""Claude Desktop keeps its chats on the server, so it is no source. It can only be given an MCP server."""

from backtrail.sources.base import Root
from backtrail.sources.registration import Registration


def registration(root: Root) -> Registration:
    settings = root.settings_folder()
    return Registration(label="Claude Desktop", servers_file=settings / "Claude/claude_desktop_config.json")
