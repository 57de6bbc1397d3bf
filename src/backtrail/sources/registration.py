"""How an agent is told about an MCP server, a skill and a session-start hook."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field


class HookPlace(Struct, kw_only=True):
    """A JSON file with a list at `hooks.<event>`. With a `matcher`, its commands sit in groups."""

    file: Path
    event: str
    matcher: str | None = None
    # Top-level fields that the file must have.
    required: dict[str, Any] = field(default_factory=dict)
    advice: str | None = None


class AllowPlace(Struct, kw_only=True):
    """A JSON file with a list, under `keys`, of tools that run unasked. `{tool}` in `rule` is their name."""

    file: Path
    keys: tuple[str, ...]
    rule: str


class Registration(Struct, kw_only=True):
    """`servers_file` is JSON, TOML or YAML, and has a table of servers under `servers_key`."""

    label: str
    servers_file: Path
    servers_key: str = "mcpServers"
    server_fields: dict[str, Any] = field(default_factory=dict)
    skills_folder: Path | None = None
    hook: HookPlace | None = None
    advice: str | None = None
    command_key: str = "command"
    # None where the command is one list, of the program and its arguments.
    args_key: str | None = "args"
    env_key: str = "env"
    # In TOML: an array of tables that each have a `name`.
    servers_are_listed: bool = False
    allows_comments: bool = False
    allow: AllowPlace | None = None
    # A JSON file with a `statusLine` as Claude Code has it.
    status_line_file: Path | None = None
