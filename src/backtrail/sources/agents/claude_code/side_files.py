"""What Claude Code keeps beside a transcript: the title, the task list and the plan."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Ref
from backtrail.sources.events import Event, Facts, Plan, Title, TodoList
from backtrail.sources.readers.files import read_plan_text, read_side_json, watch
from backtrail.sources.readers.values import mapping, text, todos


def side_events(
    folder: Path, ref: Ref, plan_name: str | None, reading: Reading, *, is_subagent: bool
) -> Iterator[Event]:
    transcript = Path(ref.path)
    if is_subagent:
        yield Facts(kind="subagent", parent_id=ref.hint)
        description = transcript.with_suffix(".meta.json")
        watch(reading, description)
        yield Title(text(mapping(read_side_json(description)).get("description")))
        return
    named = mapping(read_side_json(transcript.with_suffix("") / "custom-title.json"))
    yield Title(text(named.get("customTitle")), by_user=True)
    # Subagents update the task files too, so they can be ahead of the transcript.
    task_files = sorted((folder / "tasks" / ref.id).glob("*.json"), key=lambda path: (len(path.name), path))
    tasks = [task for task in map(read_side_json, task_files) if mapping(task).get("status") != "deleted"]
    if listed := todos(tasks, "subject"):
        yield TodoList(listed)
    if plan_name:
        # By name, since the recorded path belongs to the machine that wrote it.
        watch(reading, folder / "plans" / plan_name)
        try:
            yield Plan(read_plan_text(folder / "plans" / plan_name))
        except SourceError:
            reading.skip("with an unreadable plan file")
