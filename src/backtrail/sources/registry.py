"""Which sources exist, and one instance of each for every root."""

import os
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from typing import NamedTuple

from msgspec import structs

from backtrail.base.config import RootSetting, Settings
from backtrail.base.paths import Paths, expand
from backtrail.errors import InputError, SourceError
from backtrail.sources.base import Root, Source, Warn
from backtrail.sources.entry_points import Plugin, installed_plugins


class Agent(NamedTuple):
    """`place` is `module:Class` below `sources/agents`. That code loads only if one of the `signs` exists.

    A sign is a path. It starts with `~`, with `$VARIABLE`, or with `@` for the folder in which desktop
    programs keep their settings. A variable alone counts when it is set. One that starts with `.` lies
    in a project.
    """

    label: str
    place: str
    signs: tuple[str, ...]

    @property
    def variables(self) -> list[str]:
        return [sign[1:].partition("/")[0] for sign in self.signs if sign.startswith("$")]


TASK_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
TASK_EXTENSIONS = ("saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "kilocode.kilo-code")
_TASK_STORAGES = (
    *(f"@/{editor}/User/globalStorage" for editor in TASK_EDITORS),
    "~/.vscode-server/data/User/globalStorage",
)

BUILT_IN = {
    "claude-code": Agent("Claude Code", "claude_code:ClaudeCode", ("~/.claude", "$CLAUDE_CONFIG_DIR")),
    "codex": Agent("Codex", "codex:Codex", ("~/.codex", "$CODEX_HOME", "$CODEX_SQLITE_HOME")),
    "cursor": Agent("Cursor", "cursor:Cursor", ("@/Cursor", "~/.cursor", "$CURSOR_DATA_DIR")),
    "cursor-cli": Agent(
        "Cursor CLI",
        "cursor_cli:CursorCli",
        (
            "~/.cursor",
            "~/.config/cursor",
            "$XDG_CONFIG_HOME/cursor",
            "$CURSOR_CONFIG_DIR",
            "$CURSOR_DATA_DIR",
        ),
    ),
    "vscode": Agent(
        "VS Code",
        "vscode:VsCode",
        (
            "@/Code",
            "@/Code - Insiders",
            "@/Code - OSS",
            "@/VSCodium",
            "@/VSCodium - Insiders",
            "~/.vscode-server",
            "~/.vscode-server-insiders",
            "~/.var/app/com.visualstudio.code",
            "~/.var/app/com.vscodium.codium",
            "$VSCODE_PORTABLE",
        ),
    ),
    "gemini": Agent("Gemini CLI", "gemini:Gemini", ("~/.gemini", "~/.cache/.gemini", "$GEMINI_CLI_HOME")),
    "opencode": Agent(
        "OpenCode",
        "opencode:OpenCode",
        ("~/.local/share/opencode", "$XDG_DATA_HOME/opencode", "$OPENCODE_DB"),
    ),
    "copilot-cli": Agent("Copilot CLI", "copilot_cli:CopilotCli", ("~/.copilot", "$COPILOT_HOME")),
    "pi": Agent("Pi", "pi:Pi", ("~/.pi/agent", "$PI_CODING_AGENT_DIR", "$PI_CODING_AGENT_SESSION_DIR")),
    "qwen": Agent("Qwen Code", "qwen:Qwen", ("~/.qwen", "$QWEN_HOME", "$QWEN_RUNTIME_DIR")),
    "aider": Agent(
        "Aider",
        "aider:Aider",
        ("~/.aider", "~/.aider.chat.history.md", "./.aider.chat.history.md", "$AIDER_CHAT_HISTORY_FILE"),
    ),
    "cline": Agent(
        "Cline", "cline:Cline", ("~/.cline", "$CLINE_DIR", "$CLINE_DATA_DIR", "$CLINE_SESSION_DATA_DIR")
    ),
    "cline-tasks": Agent(
        "Cline, Roo, Kilo",
        "cline_tasks:ClineTasks",
        (
            *(f"{storage}/{extension}" for storage in _TASK_STORAGES for extension in TASK_EXTENSIONS),
            "~/.cline/data/tasks",
            "~/.vscode-mock",
            "$CLINE_DIR",
            "$CLINE_DATA_DIR",
        ),
    ),
    "continue": Agent("Continue", "continue_dev:Continue", ("~/.continue", "$CONTINUE_GLOBAL_DIR")),
    "cowork": Agent(
        "Claude Cowork",
        "cowork:Cowork",
        ("@/Claude/local-agent-mode-sessions", "~/AppData/Local/Packages/Claude_pzs8sxrjxfjjc"),
    ),
    "crush": Agent(
        "Crush",
        "crush:Crush",
        (
            "~/.local/share/crush",
            "~/AppData/Local/crush",
            "$XDG_DATA_HOME/crush",
            "$LOCALAPPDATA/crush",
            "$CRUSH_GLOBAL_DATA",
        ),
    ),
    "droid": Agent("Droid", "droid:Droid", ("~/.factory", "$FACTORY_HOME_OVERRIDE")),
    "goose": Agent(
        "Goose",
        "goose:Goose",
        ("~/.local/share/goose", "@/Block/goose", "$XDG_DATA_HOME/goose", "$GOOSE_PATH_ROOT"),
    ),
    "kilo": Agent("Kilo Code", "kilo:Kilo", ("~/.local/share/kilo", "$XDG_DATA_HOME/kilo", "$KILO_DB")),
    "kimi": Agent(
        "Kimi Code", "kimi:Kimi", ("~/.kimi-code", "~/.kimi", "$KIMI_CODE_HOME", "$KIMI_SHARE_DIR")
    ),
    "openhands": Agent(
        "OpenHands",
        "openhands:OpenHands",
        ("~/.openhands", "$OPENHANDS_PERSISTENCE_DIR", "$OPENHANDS_CONVERSATIONS_DIR"),
    ),
    "vibe": Agent("Mistral Vibe", "vibe:Vibe", ("~/.vibe", "$VIBE_HOME")),
    "zed": Agent(
        "Zed",
        "zed:Zed",
        (
            "~/.local/share/zed",
            "~/Library/Application Support/Zed",
            "~/AppData/Local/Zed",
            "~/.var/app/dev.zed.Zed",
            "$XDG_DATA_HOME/zed",
            "$LOCALAPPDATA/Zed",
        ),
    ),
    "chatgpt": Agent("ChatGPT", "chatgpt:ChatGpt", ()),
    "claude-ai": Agent("Claude.ai", "claude_ai:ClaudeAi", ()),
}
# Their chats come from `backtrail import`. They are no work in a project, so they stay off the recap.
IMPORTED = ("chatgpt", "claude-ai")


class Registry:
    """`faults` says why each plugin that could not be set up is left out."""

    def __init__(self, settings: Settings, paths: Paths, env: Mapping[str, str], warn: Warn) -> None:
        self.plugins: dict[str, Plugin] = {}
        self.faults: dict[Plugin, str] = {}
        self._plugin_classes: dict[str, type[Source]] = {}
        self._made: dict[str, list[Source]] = {}
        self._warn = warn
        self._allowed = settings.sources
        self._local = Root(home=paths.home, env=dict(env), cache=paths.data / "cache")
        for plugin in installed_plugins(paths):
            self._add_plugin(plugin)
        for name in settings.sources or ():
            self.require(name, f"{paths.config}: sources")
        # Each with the one source that it is for, if it is not a whole home folder.
        self._roots: list[tuple[Root, str | None]] = [(self._local, None)]
        for setting in settings.roots:
            if setting.source:
                self.require(setting.source, f"{paths.config}: roots")
            self._roots.append((_root(setting, paths), setting.source))
        for name in self._plugin_classes:
            self._instances(name)  # so that `faults` is whole

    @property
    def names(self) -> list[str]:
        """Every installed source, enabled or not."""
        return [*BUILT_IN, *self.plugins]

    @property
    def usable(self) -> list[str]:
        """The names without those of plugins that are broken or turned off."""
        return [*BUILT_IN, *self._plugin_classes]

    @property
    def enabled(self) -> list[Source]:
        """Every source that the settings allow, under every root. This loads all their code."""
        return [source for name in self.usable for source in self._instances(name)]

    def present(self, also: Collection[str] = ()) -> list[Source]:
        """The enabled sources that may have something to read, and those named in `also`."""
        names = [name for name in self.usable if name in also or self._is_present(name)]
        return [source for name in names for source in self._instances(name)]

    def look_in(self, projects: Iterable[str]) -> bool:
        """Take note of this machine's projects. Return whether that changes what there is to read."""
        signs = {sign[2:]: name for name, agent in BUILT_IN.items() for sign in agent.signs if sign[0] == "."}
        marked = tuple(each for each in projects if any(os.path.lexists(f"{each}/{sign}") for sign in signs))
        if marked == self._local.projects:
            return False
        self._local = structs.replace(self._local, projects=marked)
        self._roots[0] = (self._local, None)
        for name in signs.values():
            self._made.pop(name, None)
        return True

    def source_class(self, name: str) -> type[Source]:
        if name in self._plugin_classes:
            return self._plugin_classes[name]
        module, _, class_name = BUILT_IN[name].place.partition(":")
        loaded: type[Source] = getattr(import_module(f"backtrail.sources.agents.{module}"), class_name)
        return loaded

    def require(self, name: str, where: str = "--source") -> None:
        if name not in self.names:
            raise InputError(f"{where}: {name!r} is not a source. Use one of: {', '.join(self.names)}.")

    def label(self, name: str) -> str:
        known = BUILT_IN.get(name) or self._plugin_classes.get(name)
        return known.label if known else name

    def owner(self, name: str, path: str | None, host: str | None = None) -> Source | None:
        """The instance that a stored session came from, or else this machine's."""
        if name not in self.usable:
            return None
        candidates = [source for source in self._instances(name) if source.root.host == host]
        if len(candidates) > 1 and path:
            for source in candidates:
                if any(f"{path}{os.sep}".startswith(f"{folder}{os.sep}") for folder in source.folders()):
                    return source
        return candidates[0] if candidates else self.on_this_machine(name)

    def on_this_machine(self, name: str) -> Source | None:
        """Even if the settings turn it off."""
        return self._create(name, self._local)

    def _is_allowed(self, name: str) -> bool:
        return self._allowed is None or name in self._allowed

    def _roots_of(self, name: str) -> list[Root]:
        return [root for root, only in self._roots if only in (None, name)] if self._is_allowed(name) else []

    def _is_present(self, name: str) -> bool:
        if name in self._plugin_classes:
            return True
        # A configured root that is out of reach must be reported, and so must be tried.
        return any(
            root.folder
            or (root.configured and not os.path.isdir(root.home))
            or _shows_any(BUILT_IN[name].signs, root)
            for root in self._roots_of(name)
        )

    def _add_plugin(self, plugin: Plugin) -> None:
        if plugin.name in BUILT_IN or plugin.name in self.plugins:
            self._note_fault(plugin, "another source has that name")
            return
        self.plugins[plugin.name] = plugin
        if self._is_allowed(plugin.name):
            from backtrail.sources.plugin import load_plugin

            try:
                self._plugin_classes[plugin.name] = load_plugin(plugin)
            except SourceError as error:
                self._note_fault(plugin, str(error))

    def _instances(self, name: str) -> list[Source]:
        """One for each root, this machine's first. Roots that lead to the same folders count once."""
        if name not in self._made:
            distinct: dict[tuple[str, ...], Source] = {}
            for root in self._roots_of(name):
                if source := self._create(name, root):
                    distinct.setdefault(tuple(map(os.path.realpath, source.folders())), source)
            self._made[name] = list(distinct.values())
        return self._made[name]

    def _create(self, name: str, root: Root) -> Source | None:
        if name not in self.plugins:
            return self.source_class(name)(root)
        from backtrail.sources.plugin import Contained

        try:
            return Contained(self.source_class(name), root)
        except SourceError as error:
            self._note_fault(self.plugins[name], str(error))
            return None

    def _note_fault(self, plugin: Plugin, reason: str) -> None:
        if self._is_allowed(plugin.name) and plugin not in self.faults:
            self.faults[plugin] = reason
            self._warn(
                f"{plugin.name}: this plugin is left out: {reason}. Upgrade or uninstall {plugin.package}."
            )


def _root(setting: RootSetting, paths: Paths) -> Root:
    typed, host = setting.path.strip(), setting.host and setting.host.strip()
    # A relative path would name another folder from each place where the command is run.
    if "\0" in typed or not (os.path.isabs(typed) or typed == "~" or typed.startswith(("~/", "~\\"))):
        raise InputError(
            f'{paths.config}: roots: {typed!r} is not a full path. Write one such as "/mnt/laptop".'
        )
    if host and not host.isprintable():
        raise InputError(
            f"{paths.config}: roots: {host!r} is not a host. Write the name that you give to ssh."
        )
    path = expand(typed, paths.home)
    home, folder = (paths.home, path) if setting.source else (path, None)
    return Root(home=home, folder=folder, host=host, configured=True, cache=paths.data / "cache")


def _shows_any(signs: Iterable[str], root: Root) -> bool:
    bases: dict[str, list[str]] = {}
    for sign in signs:
        start, _, rest = sign.partition("/")
        if not rest and root.env.get(start[1:], "").strip():
            return True
        if start not in bases:
            bases[start] = _bases(start, root)
        if any(os.path.lexists(f"{base}/{rest}") for base in bases[start]):
            return True
    return False


def _bases(start: str, root: Root) -> list[str]:
    if start == "~":
        return [str(root.home)]
    if start == ".":
        return list(root.projects)
    if start == "@":  # every system's, since a home folder may come from another
        return [str(folder) for folder in root.settings_folders().values() if os.path.isdir(folder)]
    return [str(folder)] if (folder := root.variable(start[1:])) else []
