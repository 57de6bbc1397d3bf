"""The folder or multi-root workspace that an editor window had open, and opening it again."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from backtrail.base.paths import is_within
from backtrail.base.regexes import regex
from backtrail.model import Session
from backtrail.sources.events import Event, Facts, ToolCall
from backtrail.sources.readers.editors.places import Place, Uri, parse_uri
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.settings_files import read_setting
from backtrail.sources.readers.values import mapping, mappings, text

_HEX_NAME = regex(r"(?<=\+)(?:[0-9a-f]{2}){8,}(?=@|$)")
_SPELLED_NAME = regex(r"‹(.*?)›")


class Window(NamedTuple):
    """`uri` names a folder, or with `is_multi_root` a file that lists folders."""

    uri: Uri
    is_multi_root: bool = False

    def folders(self) -> list[Place]:
        if not self.is_multi_root:
            return [self.uri.place]
        beside = self.uri._replace(path=posixpath.dirname(self.uri.path))
        listed = [] if self.uri.place.host else mappings(read_setting(Path(self.uri.place.path), "folders"))
        found = [uri.place for entry in listed if (uri := _folder_uri(entry, beside))]
        # A saved workspace usually lies in or just above its folders. An untitled one does not.
        return found or ([beside.place] if self.uri.path.endswith(".code-workspace") else [])

    def facts(self, edited: Sequence[str]) -> Facts:
        """The session's folder is the one that holds most of its edits, or else the first."""
        folders = self.folders()
        if not folders:
            return Facts()
        best = max(folders, key=lambda folder: sum(is_within(path, folder.path) for path in set(edited)))
        is_plain = self.uri.scheme == "file" and not self.uri.authority and not self.is_multi_root
        readable = self.uri._replace(authority=_HEX_NAME.sub(_spelled_out, self.uri.authority))
        metadata = {"workspace_file" if self.is_multi_root else "workspace_folder": readable._asdict()}
        return Facts(cwd=best.path, host=best.host, metadata={} if is_plain else metadata)


def stored_window(storage: str) -> Window | None:
    """What `workspaceStorage/<id>` stands for."""
    described = mapping(read_side_json(os.path.join(storage, "workspace.json")))
    if uri := parse_uri(described.get("folder")):
        return Window(uri)
    uri = parse_uri(described.get("workspace") or described.get("configuration"))
    return Window(uri, is_multi_root=True) if uri else None


def edited_paths(events: Iterable[Event]) -> list[str]:
    return [path for event in events if isinstance(event, ToolCall) for path in event.paths]


def open_argv(program: str, session: Session) -> list[str] | None:
    """A chat belongs to its window, and no editor opens one by id: this opens the window."""
    for key, option in (("workspace_file", "--file-uri"), ("workspace_folder", "--folder-uri")):
        uri = parse_uri(session.metadata.get(key))
        if uri and (uri.place.host or (not session.host and os.path.exists(uri.place.path))):
            authority = _SPELLED_NAME.sub(lambda name: name[1].encode().hex(), uri.authority)
            return [program, option, f"{uri.scheme}://{quote(authority)}{quote(uri.path)}"]
    if session.host:
        return None
    return [program, session.cwd] if session.cwd else [program]


def _spelled_out(name: re.Match[str]) -> str:
    """A remote's settings are in hex, which would be redacted as a secret, or else hide one."""
    try:
        return f"‹{bytes.fromhex(name[0]).decode()}›"
    except ValueError:
        return name[0]


def _folder_uri(entry: dict[str, Any], beside: Uri) -> Uri | None:
    if not (path := text(entry.get("path")).replace("\\", "/")):
        return parse_uri(entry.get("uri"))
    joined = f"/{path}" if path[1:3] == ":/" else posixpath.join(beside.path, path)
    return beside._replace(path=posixpath.normpath(joined))
