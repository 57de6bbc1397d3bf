"""The sessions in a `.claude` folder. Claude Code has one, and Cowork one for each task."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail.sources.base import Reading, Ref, Warn
from backtrail.sources.events import Event
from backtrail.sources.readers.files import entries, file_ref, fingerprint

_AGENT_PREFIX = "agent-"


def transcripts_in(folder: Path, warn: Warn) -> Iterator[Ref]:
    task_lists = {entry.name: entry.path for entry in entries(folder / "tasks", warn)}
    for project in entries(folder / "projects", warn):
        listing = entries(project.path, warn)
        names = {entry.name for entry in listing}
        for entry in listing:
            stem = entry.name.removesuffix(".jsonl")
            if stem == entry.name:
                yield from _subagents(os.path.join(entry.path, "subagents"), stem, warn)
                continue
            side_files = [task.path for task in entries(task_lists[stem], warn)] if stem in task_lists else []
            if stem in names:
                side_files.append(os.path.join(project.path, stem, "custom-title.json"))
            extra = "".join(map(fingerprint, side_files))
            if ref := file_ref(stem.removeprefix(_AGENT_PREFIX), entry.path, warn, extra=extra):
                yield ref


def is_subagent(ref: Ref) -> bool:
    return os.path.basename(ref.path).startswith(_AGENT_PREFIX)


def session_events(folder: Path, ref: Ref, reading: Reading) -> Iterator[Event]:
    from backtrail.sources.agents.claude_code.side_files import side_events
    from backtrail.sources.agents.claude_code.transcript import Transcript

    transcript = Transcript(reading, ref.id, is_subagent=is_subagent(ref))
    yield from transcript.events(ref.path)
    yield from side_events(folder, ref, transcript.state, reading, is_subagent=is_subagent(ref))


def _subagents(folder: str, parent_id: str, warn: Warn) -> Iterator[Ref]:
    for entry in entries(folder, warn):
        if entry.name.startswith(_AGENT_PREFIX) and entry.name.endswith(".jsonl"):
            agent_id = entry.name.removeprefix(_AGENT_PREFIX).removesuffix(".jsonl")
            if ref := file_ref(agent_id, entry.path, warn, hint=parent_id):
                yield ref
        elif entry.is_dir(follow_symlinks=False):
            yield from _subagents(entry.path, parent_id, warn)
