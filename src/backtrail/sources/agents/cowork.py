"""Claude Desktop's Cowork. Each task runs Claude Code in a sandbox, with a `.claude` folder of its own."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.base.text.prose import count
from backtrail.model import Check
from backtrail.sources.agents.claude_code.folder import is_subagent, session_events, transcripts_in
from backtrail.sources.agents.claude_desktop import packaged_folders
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts, FileChanged, Title, ToolCall
from backtrail.sources.readers.files import entries, read_side_json, watch
from backtrail.sources.readers.values import mapping, text

_TASKS = "local-agent-mode-sessions"
# A task lies in ACCOUNT/ORGANISATION, or in one folder below that.
_DEEPEST = 3
_UNTITLED = "New session"
_MOUNTED = regex(r"/sessions/[^/]+/mnt/([^/]+)/(.+)")


class Cowork(Source):
    name = "cowork"
    label = "Claude Cowork"
    # The tasks' own files and logs lie there too.
    owns_folders = False

    def folders(self) -> list[Path]:
        if self.root.folder:
            return [self.root.folder]
        places = {system: each / "Claude" / _TASKS for system, each in self.root.settings_folders().items()}
        packaged = [folder / _TASKS for folder in packaged_folders(self.root)]
        return [*self.root.data_folders(places["linux"], **places), *packaged]

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for task in self._tasks(warn):
            for ref in transcripts_in(task / ".claude", warn):
                yield structs.replace(ref, hint=(str(task), ref.hint))

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        task, parent_id = ref.hint
        watch(reading, f"{task}.json")
        about = mapping(read_side_json(f"{task}.json"))
        chosen = about.get("userSelectedFolders")
        sandbox = _Sandbox(list(filter(None, map(text, chosen))) if isinstance(chosen, list) else [], task)
        events = session_events(Path(task, ".claude"), structs.replace(ref, hint=parent_id), reading)
        yield from map(sandbox.seen_from_outside, events)
        yield Facts(cwd=sandbox.project, archived=about.get("isArchived") is True)
        if not is_subagent(ref) and (title := text(about.get("title"))) != _UNTITLED:
            yield Title(title)

    def checks(self) -> Iterator[Check]:
        from backtrail.sources.agents.claude_code.checks import EXPECTED_FIELDS
        from backtrail.sources.readers.format_checks import check_files, moved

        refs = list(self.scan(lambda _: None))
        yield from check_files(self.name, self.label, refs, EXPECTED_FIELDS)
        read = {ref.hint[0] for ref in refs}
        lacking = [task for task in self._tasks(lambda _: None) if str(task) not in read and _has_run(task)]
        if lacking:
            detail = f"No transcript was found for {count(len(lacking), 'task')}, such as {lacking[0]}."
            check = moved("cowork: tasks", "Claude Desktop", detail)
            check.status = "warn"  # they may have expired
            yield check

    def _tasks(self, warn: Warn) -> Iterator[Path]:
        for folder in self.folders():
            yield from _tasks_below(str(folder), _DEEPEST, warn)


class _Sandbox:
    """The agent sees each folder that it was given under `/sessions/NAME/mnt`."""

    def __init__(self, chosen: list[str], task: str) -> None:
        self.project = chosen[0] if chosen else None
        self._mounts = {folder.name: folder for folder in map(recorded_path, [f"{task}/outputs", *chosen])}

    def seen_from_outside(self, event: Event) -> Event:
        match event:
            case Facts():
                return structs.replace(event, cwd=self.project)
            case FileChanged():
                return self._change(event)
            case ToolCall() if event.paths:
                paths, changes = tuple(map(self._path, event.paths)), tuple(map(self._change, event.changes))
                return structs.replace(event, text=self._path(event.text), paths=paths, changes=changes)
        return event

    def _change(self, change: FileChanged) -> FileChanged:
        return structs.replace(change, path=self._path(change.path))

    def _path(self, inside: str) -> str:
        mounted = _MOUNTED.fullmatch(inside)
        return (
            str(self._mounts[mounted[1]] / mounted[2]) if mounted and mounted[1] in self._mounts else inside
        )


def _tasks_below(folder: str, depth: int, warn: Warn) -> Iterator[Path]:
    for entry in entries(folder, warn):
        if entry.name.startswith("local_") and entry.is_dir():
            yield Path(entry.path)
        elif depth and entry.name != "skills-plugin" and entry.is_dir():
            yield from _tasks_below(entry.path, depth - 1, warn)


def _has_run(task: Path) -> bool:
    return bool(mapping(read_side_json(f"{task}.json")).get("cliSessionId"))
