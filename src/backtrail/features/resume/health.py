"""Whether Claude Code's VS Code extension still has the link that `open` uses."""

import re
from collections.abc import Iterator
from pathlib import Path

from backtrail.core.workspace import Workspace
from backtrail.model import Check
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.values import mapping, text

_NAME = "Claude Code extension"
_EDITOR_FOLDERS = (".vscode", ".vscode-server")
_MOST_BYTES = 64 << 20
# The bundle is minified, but its string literals and VS Code's own names survive that.
_LINK_HANDLER_SIGNS = (rb"registerUriHandler", rb"""["'`]/open["'`]""", rb"""["'`]session["'`]""")
_FALLBACK = "Use `backtrail resume ID` for these sessions, and update backtrail."


def checks(workspace: Workspace) -> Iterator[Check]:
    newest = [
        found for name in _EDITOR_FOLDERS if (found := _newest(workspace.paths.home / name / "extensions"))
    ]
    if not newest:
        yield Check(_NAME, "ok", "Not installed in VS Code. Only `backtrail open` would use it.")
    yield from map(_check_route, newest)


def _newest(folder: Path) -> Path | None:
    obsolete = {name.lower() for name in mapping(read_side_json(folder / ".obsolete"))}
    installed = [
        path for path in folder.glob("[aA]nthropic.claude-code-[0-9]*") if path.name.lower() not in obsolete
    ]
    return max(
        installed, key=lambda path: [int(part) for part in re.findall(r"\d+", path.name)], default=None
    )


def _check_route(extension: Path) -> Check:
    main = text(mapping(read_side_json(extension / "package.json")).get("main")) or "extension.js"
    bundle = extension / (main if main.endswith((".js", ".cjs", ".mjs")) else f"{main}.js")
    try:
        with bundle.open("rb") as file:
            code = file.read(_MOST_BYTES)
    except (OSError, ValueError):
        return Check(_NAME, "warn", f"Cannot read {bundle}.", "Reinstall the extension.")
    if all(re.search(landmark, code) for landmark in _LINK_HANDLER_SIGNS):
        return Check(_NAME, "ok", f"{extension.name} has the /open?session= route.")
    return Check(_NAME, "warn", f"{extension.name} seems to lack the /open?session= route.", _FALLBACK)
