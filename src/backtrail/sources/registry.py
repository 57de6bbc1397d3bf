"""Which sources exist, and one instance of each for every root."""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module

from backtrail.base.config import RootSetting, Settings
from backtrail.base.paths import Paths, expand
from backtrail.errors import InputError, SourceError
from backtrail.sources.base import Root, Source, Warn
from backtrail.sources.entry_points import Plugin, installed_plugins

BUILT_IN = {
    "claude-code": "backtrail.sources.agents.claude_code:ClaudeCode",
    "codex": "backtrail.sources.agents.codex:Codex",
    "cursor": "backtrail.sources.agents.cursor:Cursor",
    "cursor-cli": "backtrail.sources.agents.cursor_cli:CursorCli",
    "vscode": "backtrail.sources.agents.vscode:VsCode",
    "gemini": "backtrail.sources.agents.gemini:Gemini",
    "opencode": "backtrail.sources.agents.opencode:OpenCode",
    "copilot-cli": "backtrail.sources.agents.copilot_cli:CopilotCli",
    "pi": "backtrail.sources.agents.pi:Pi",
    "qwen": "backtrail.sources.agents.qwen:Qwen",
}


class Registry:
    """`enabled` holds the sources to read, this machine's first.

    `faults` says why each plugin that could not be set up is left out.
    """

    def __init__(self, settings: Settings, paths: Paths, env: Mapping[str, str], warn: Warn) -> None:
        self.classes: dict[str, type[Source]] = {name: _load(place) for name, place in BUILT_IN.items()}
        self.plugins: dict[str, Plugin] = {}
        self.faults: dict[Plugin, str] = {}
        self._warn = warn
        self._allowed = settings.sources
        self._local = Root(home=paths.home, env=dict(env), cache=paths.data / "cache")
        for plugin in installed_plugins(paths):
            self._add_plugin(plugin)
        for name in settings.sources or ():
            self.require(name, f"{paths.config}: sources")
        candidates = list(self._instances(self._local, None))
        for setting in settings.roots:
            if setting.source:
                self.require(setting.source, f"{paths.config}: roots")
            candidates += self._instances(_root(setting, paths), setting.source)
        distinct: dict[tuple[str, ...], Source] = {}
        for source in candidates:
            distinct.setdefault((source.name, *map(os.path.realpath, source.folders())), source)
        self.enabled = list(distinct.values())

    @property
    def names(self) -> list[str]:
        """Every installed source, enabled or not."""
        return list({**self.classes, **self.plugins})

    def require(self, name: str, where: str = "--source") -> None:
        if name not in self.names:
            raise InputError(f"{where}: {name!r} is not a source. Use one of: {', '.join(self.names)}.")

    def label(self, name: str) -> str:
        return self.classes[name].label if name in self.classes else name

    def owner(self, name: str, path: str | None, host: str | None = None) -> Source | None:
        """The instance that a stored session came from, or else this machine's."""
        candidates = [source for source in self.enabled if source.name == name and source.root.host == host]
        if len(candidates) > 1 and path:
            for source in candidates:
                if any(f"{path}{os.sep}".startswith(f"{folder}{os.sep}") for folder in source.folders()):
                    return source
        if candidates:
            return candidates[0]
        return self._create(name, self._local) if name in self.classes else None

    def _is_allowed(self, name: str) -> bool:
        return self._allowed is None or name in self._allowed

    def _add_plugin(self, plugin: Plugin) -> None:
        if plugin.name in BUILT_IN or plugin.name in self.plugins:
            self._note_fault(plugin, "another source has that name")
            return
        self.plugins[plugin.name] = plugin
        if self._is_allowed(plugin.name):
            from backtrail.sources.plugin import load_plugin

            try:
                self.classes[plugin.name] = load_plugin(plugin)
            except SourceError as error:
                self._note_fault(plugin, str(error))

    def _instances(self, root: Root, only: str | None) -> Iterator[Source]:
        for name in self.classes:
            if only in (None, name) and self._is_allowed(name) and (source := self._create(name, root)):
                yield source

    def _create(self, name: str, root: Root) -> Source | None:
        if name not in self.plugins:
            return self.classes[name](root)
        from backtrail.sources.plugin import Contained

        try:
            return Contained(self.classes[name], root)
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


def _load(place: str) -> type[Source]:
    module, _, name = place.partition(":")
    source_class: type[Source] = getattr(import_module(module), name)
    return source_class
