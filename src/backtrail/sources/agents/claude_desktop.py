"""Claude Desktop's folder, and giving it the MCP server. Of its conversations only Cowork's are on disk."""

from pathlib import Path

from backtrail.sources.base import Root
from backtrail.sources.registration import Registration


def packaged_folders(root: Root) -> list[Path]:
    """The MSIX build for Windows keeps its files inside its package's folder."""
    return sorted(root.local_app_data().glob("Packages/Claude_*/LocalCache/Roaming/Claude"))


def registration(root: Root) -> Registration:
    packaged = packaged_folders(root) if root.platform == "win32" else []
    folder = packaged[0] if packaged else root.settings_folder() / "Claude"
    return Registration(label="Claude Desktop", servers_file=folder / "claude_desktop_config.json")
