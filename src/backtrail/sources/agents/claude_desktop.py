"""Giving Claude Desktop the MCP server. Its chats are on Anthropic's servers, so it is no source."""

from backtrail.sources.base import Root
from backtrail.sources.registration import Registration


def registration(root: Root) -> Registration:
    settings = root.settings_folder()
    if root.platform == "win32":
        # The MSIX build keeps its settings inside its package's folder.
        local = root.variable("LOCALAPPDATA") or root.home / "AppData" / "Local"
        packaged = sorted(local.glob("Packages/Claude_*/LocalCache/Roaming/Claude"))
        settings = packaged[0].parent if packaged else settings
    return Registration(label="Claude Desktop", servers_file=settings / "Claude/claude_desktop_config.json")
