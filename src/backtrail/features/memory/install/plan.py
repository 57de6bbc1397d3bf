"""What each of an agent's files would hold after installing or uninstalling. Nothing is written here."""

import codecs
import shlex
from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from backtrail.base.text.decoding import decode_exact, decode_utf8
from backtrail.errors import InputError
from backtrail.features.memory.install import hooks, invocation, permissions, servers, status_line
from backtrail.features.memory.install.files import read_settings
from backtrail.features.memory.install.server_lists import edit_listed_server
from backtrail.features.memory.install.yaml_servers import edit_yaml_server
from backtrail.sources.registration import Registration

Part = Literal["server", "skill", "hook", "allow", "status_line"]


class Edit(NamedTuple):
    part: Part
    path: Path
    detail: str
    before: bytes | None
    after: bytes | None


class Plan:
    """Several parts may share a file, so each edit starts from what the last one left.

    `asked` are the optional parts that the user wants. `offers` are those that could be added.
    """

    def __init__(self, env: Mapping[str, str], asked: set[Part], *, uninstall: bool) -> None:
        self._env, self._asked, self._uninstall = env, asked, uninstall
        self.edits: list[Edit] = []
        self.offers: set[Part] = set()

    def add(self, place: Registration) -> list[Edit]:
        start = len(self.edits)
        self._server(place)
        if place.skills_folder:
            path = place.skills_folder / servers.NAME / "SKILL.md"
            after = None if self._uninstall else skill()
            self.edits.append(Edit("skill", path, "when to save, recall and import", self._read(path), after))
        if hook := place.hook:
            start_command = invocation.shell_command(self._env, "context")
            if self._is_wanted("hook", hook.file, lambda text: hooks.has_hook(text, hook)):
                self._either(
                    "hook",
                    hook.file,
                    start_command,
                    add=lambda text: hooks.add_hook(text, hook, start_command),
                    remove=lambda text: hooks.remove_hook(text, hook),
                )
        if (allow := place.allow) and self._is_wanted(
            "allow", allow.file, lambda text: permissions.has_allowed(text, allow)
        ):
            self._either(
                "allow",
                allow.file,
                "the tools that only read",
                # Without the flag, a rule that the user took out stays out.
                add=lambda text: permissions.allow_tools(text, allow) if "allow" in self._asked else text,
                remove=lambda text: permissions.disallow_tools(text, allow),
            )
        if (file := place.status_line_file) and self._is_wanted(
            "status_line", file, status_line.has_status_line
        ):
            command = invocation.shell_command(self._env, "statusline")
            self._either(
                "status_line",
                file,
                command,
                add=lambda text: status_line.add_status_line(text, command),
                remove=status_line.remove_status_line,
            )
        return self.edits[start:]

    def _server(self, place: Registration) -> None:
        program = [*invocation.program(), "mcp"]
        entry: servers.Entry = {**place.server_fields, place.command_key: program}
        if place.args_key:
            entry |= {place.command_key: program[0], place.args_key: program[1:]}
        if variables := invocation.variables(self._env):
            entry[place.env_key] = variables
        edit = {
            ".toml": edit_listed_server if place.servers_are_listed else servers.edit_toml_server,
            ".yaml": edit_yaml_server,
            ".yml": edit_yaml_server,
        }.get(place.servers_file.suffix, servers.edit_json_server)
        self._either(
            "server",
            place.servers_file,
            shlex.join([*(f"{name}={value}" for name, value in variables.items()), *program]),
            add=lambda text: edit(text, place.servers_key, entry),
            remove=lambda text: edit(text, place.servers_key, None),
        )
        # A file that was made for this server alone would be an error to the agent if it were left empty.
        if place.servers_file.stem == servers.NAME and (self.edits[-1].after or b"").strip() == b"{}":
            self.edits[-1] = self.edits[-1]._replace(after=None)

    def _is_wanted(self, part: Part, path: Path, is_installed: Callable[[str], bool]) -> bool:
        """What was installed earlier must follow the program when that moves."""
        if part in self._asked or self._uninstall:
            return True
        try:
            if is_installed(decode_utf8(self._read(path) or b"")):
                return True
        except (ValueError, InputError):
            return False
        self.offers.add(part)
        return False

    def _read(self, path: Path) -> bytes | None:
        earlier = [edit for edit in self.edits if edit.path == path]
        return earlier[-1].after if earlier else read_settings(path)

    def _either(
        self, part: Part, path: Path, detail: str, *, add: Callable[[str], str], remove: Callable[[str], str]
    ) -> None:
        before = self._read(path)
        content = before or b""
        mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        try:
            text = decode_exact(content.removeprefix(mark))
            edited = remove(text) if self._uninstall else add(text)
        except UnicodeError:
            raise InputError(
                f"{path} is not UTF-8 text. Save it as UTF-8 and run this again; nothing was changed."
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"Cannot understand {path}: {error}. Correct it and run this again; nothing was changed."
            ) from None
        self.edits.append(
            Edit(part, path, detail, before, before if edited == text else mark + edited.encode())
        )


def skill() -> bytes:
    return files("backtrail.features.memory.install").joinpath("skill/SKILL.md").read_bytes()
