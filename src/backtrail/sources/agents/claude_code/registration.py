"""Where Claude Code keeps a user's MCP servers, skills and hooks."""

from backtrail.sources.agents.claude_code import ClaudeCode
from backtrail.sources.base import Root
from backtrail.sources.registration import HookPlace, Registration


def registration(root: Root) -> Registration:
    folder = ClaudeCode(root).folder
    return Registration(
        label=ClaudeCode.label,
        # This one file lies beside the default folder, but inside a folder that the user named.
        servers_file=(root.variable("CLAUDE_CONFIG_DIR") or root.home) / ".claude.json",
        server_fields={"type": "stdio"},
        skills_folder=folder / "skills",
        hook=HookPlace(file=folder / "settings.json", event="SessionStart", matcher="startup|resume|clear"),
    )
