"""The task folders of the Cline, Roo Code and Kilo Code extensions, in an editor's global storage."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from backtrail.model import Check
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Event, Facts
from backtrail.sources.readers.documents import Json, read_document
from backtrail.sources.readers.editors.folders import distinct_folders, user_folders
from backtrail.sources.readers.files import entries, file_ref, fingerprint, read_side_json, watch
from backtrail.sources.readers.format_checks import ExpectedFields, check_files
from backtrail.sources.readers.settings_files import folder_setting
from backtrail.sources.readers.values import mapping, mappings, text
from backtrail.sources.registration import Registration
from backtrail.sources.registry import TASK_EDITORS, TASK_EXTENSIONS

_EXPECTED_FIELDS = (
    ExpectedFields("type", "say", ("say", "ts", "text"), is_usual=True),
    ExpectedFields("type", "ask", ("ask", "ts")),
)
_SIDE_FILES = ("history_item.json", "task_metadata.json", "api_conversation_history.json")
# Roo comes first: current releases of the other two share their servers with `cline` and `kilo`.
_SERVER_FILES = {
    "rooveterinaryinc.roo-cline": ("Roo Code", "mcp_settings.json"),
    "saoudrizwan.claude-dev": ("Cline's extension", "cline_mcp_settings.json"),
    "kilocode.kilo-code": ("Kilo Code's extension", "mcp_settings.json"),
}


class ClineTasks(Source):
    name = "cline-tasks"
    label = "Cline, Roo, Kilo"

    def _user_folders(self) -> list[Path]:
        return user_folders(self.root, TASK_EDITORS, [self.root.home / ".vscode-server/data/User"])

    def folders(self) -> list[Path]:
        root, users = self.root, self._user_folders()
        if root.folder and os.path.isdir(root.folder / "tasks"):
            return [root.folder / "tasks"]
        usual, *others = (user / "globalStorage" / name for user in users for name in TASK_EXTENSIONS)
        if not root.folder:
            shared = root.variable("CLINE_DATA_DIR") or root.agent_folder("CLINE_DIR", ".cline") / "data"
            others += [shared, root.home / ".vscode-mock/global-storage"]
        others += filter(None, (_custom_storage(user, root.home) for user in users))
        existing = filter(os.path.isdir, (each / "tasks" for each in others))
        return distinct_folders([usual / "tasks", *existing])

    def scan(self, warn: Warn) -> Iterator[Ref]:
        for folder in self.folders():
            for task in filter(os.path.isdir, entries(folder, warn)):
                extra = "".join(fingerprint(os.path.join(task, name)) for name in _SIDE_FILES)
                if ref := file_ref(task.name, os.path.join(task, "ui_messages.json"), warn, extra=extra):
                    yield ref

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        from backtrail.sources.agents.cline_tasks.chat import Chat
        from backtrail.sources.agents.cline_tasks.evidence import gather_evidence

        folder, messages = Path(ref.path).parent, _messages(ref.path, reading)
        listing = folder.parents[1] / "state/taskHistory.json"
        item = mapping(read_side_json(folder / "history_item.json"))
        item = item or _items(listing, fingerprint(listing)).get(ref.id, {})
        evidence = gather_evidence(folder, messages)
        cwd = text(item.get("cwdOnTaskInitialization")) or text(item.get("workspace")) or evidence.cwd
        if not cwd and not item:
            watch(reading, listing)
        yield Facts(cwd=cwd, parent_id=text(item.get("parentTaskId")))
        yield from Chat(ref.id, evidence, text(item.get("modelId")) or evidence.model).events(messages)

    def checks(self) -> Iterator[Check]:
        refs = self.scan(lambda _: None)
        return check_files(
            self.name, self.label, refs, _EXPECTED_FIELDS, lambda path: _messages(path, Reading())
        )

    def registration(self) -> Registration:
        """In the first extension that is installed."""
        storages = [user / "globalStorage" / name for name in _SERVER_FILES for user in self._user_folders()]
        storage = next(filter(os.path.isdir, storages), storages[0])
        label, file = _SERVER_FILES[storage.name]
        return Registration(label=label, servers_file=storage / "settings" / file)


def _custom_storage(user: Path, home: Path) -> Path | None:
    has_roo = os.path.isdir(user / "globalStorage/rooveterinaryinc.roo-cline")
    return folder_setting(user / "settings.json", "roo-cline.customStoragePath", home) if has_roo else None


def _messages(path: str, reading: Reading) -> list[Json]:
    return read_document(path, None, {"ts", "type"}, reading).records


@lru_cache(maxsize=2)
def _items(path: Path, _signature: str) -> dict[str, Json]:
    return {text(item.get("id")): item for item in mappings(read_side_json(path))}
