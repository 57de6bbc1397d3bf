"""Claude Desktop keeps its chats on the server, so it is no source. It can only be given an MCP server."""

from backtrail.sources.base import Root
from backtrail.sources.registration import Registration


def registration(root: Root) -> Registration:
    if root.platform == "darwin":
        settings = root.home / "Library" / "Application Support"
    elif root.platform == "win32":
        settings = root.variable("APPDATA") or root.home / "AppData" / "Roaming"
    else:
        settings = root.variable("XDG_CONFIG_HOME") or root.home / ".config"
    return Registration(label="Claude Desktop", servers_file=settings / "Claude/claude_desktop_config.json")
