"""What a tool was asked to do, in one line."""

import json
from typing import Any

from backtrail.sources.readers.values import tool_target


def call_text(tool: str, arguments: dict[str, Any]) -> str:
    """A tool from a server can do anything, so a person who approves it needs all its arguments."""
    if not tool.startswith("mcp") and (target := tool_target(arguments)):
        return target
    return " ".join(f"{name}={_shown(value)}" for name, value in arguments.items())


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
