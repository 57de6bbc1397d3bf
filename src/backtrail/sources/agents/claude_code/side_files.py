"""What Claude Code keeps beside a transcript: the title, the task list and the plan."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.errors import SourceError
from backtrail.sources.agents.claude_code.tools import ToolState
from backtrail.sources.base import Reading, Ref
from backtrail.sources.events import Event, Facts, Plan, Title, TodoList
from backtrail.sources.readers.files import read_plan_text, read_side_json, watch
from backtrail.sources.readers.plan_calls import plan_heading
from backtrail.sources.readers.values import mapping, text, todos


def side_events(
    folder: Path, ref: Ref, state: ToolState, reading: Reading, *, is_subagent: bool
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
    if state.plan_name:
        # By name, since the recorded path belongs to the machine that wrote it.
        watch(reading, path := folder / "plans" / state.plan_name)
        try:
            saved = read_plan_text(path)
        except SourceError:
            reading.skip("with an unreadable plan file")
            return
        # The session that carries a plan out shares its file, and writes its own next plan there.
        if not state.has_presented_plan or plan_heading(saved) == plan_heading(state.plan):
            yield Plan(saved)
