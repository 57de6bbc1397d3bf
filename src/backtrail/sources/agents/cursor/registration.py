"""Where Cursor, editor and command line alike, keeps a user's MCP servers, skills and hooks."""

from backtrail.sources.base import Root
from backtrail.sources.registration import HookPlace, Registration


def registration(root: Root) -> Registration:
    folder = root.home / ".cursor"
    return Registration(
        label="Cursor",
        servers_file=folder / "mcp.json",
        skills_folder=folder / "skills",
        hook=HookPlace(file=folder / "hooks.json", event="sessionStart", required={"version": 1}),
    )
