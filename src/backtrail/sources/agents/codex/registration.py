"""Where Codex keeps a user's MCP servers, skills and hooks."""

from backtrail.sources.agents.codex import Codex
from backtrail.sources.base import Root
from backtrail.sources.registration import HookPlace, Registration


def registration(root: Root) -> Registration:
    folder = Codex(root).folder
    return Registration(
        label=Codex.label,
        servers_file=folder / "config.toml",
        servers_key="mcp_servers",
        skills_folder=root.home / ".agents" / "skills",
        hook=HookPlace(
            file=folder / "hooks.json",
            event="SessionStart",
            matcher="startup|resume|clear",
            advice="Codex runs the hook only once you trust it. It asks at its next interactive start.",
        ),
        # Not set for the user: Codex refuses to start at all once a required server's program is gone.
        advice=(
            "Codex waits only a second for servers, so `codex exec` may take its first step without the "
            "tools. To make it wait, add `required = true` under [mcp_servers.backtrail]."
        ),
    )
