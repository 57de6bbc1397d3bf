"""Keeping a result as a note, where `search` and `ask` find it."""

from backtrail.base.text.prose import clip
from backtrail.core.notes.create import create_note
from backtrail.core.notes.limits import MAX_NOTE_BYTES
from backtrail.core.workspace import Workspace
from backtrail.features.analysis.corpus import SAVED_TAG
from backtrail.features.analysis.markdown import title_of, to_markdown
from backtrail.features.analysis.results import Analysis, Answer

_CUT = "\n\nThe rest did not fit in a note.\n"


def save_report(workspace: Workspace, report: Analysis | Answer, project_path: str | None = None) -> str:
    """The note's path, which is also put in `report.note`."""
    content = to_markdown(report, with_context=False)
    if len(content.encode()) > MAX_NOTE_BYTES:
        content = content.encode()[: MAX_NOTE_BYTES - len(_CUT)].decode(errors="ignore") + _CUT
        workspace.warn(
            f"The note holds only the first {MAX_NOTE_BYTES >> 20} MB. Use --format markdown for all."
        )
    summary = clip(report.answer if isinstance(report, Answer) else report.summary, 300)
    tags = [SAVED_TAG, *(["decision"] if isinstance(report, Analysis) and report.decisions else [])]
    saved = create_note(
        workspace,
        content,
        title=title_of(report),
        tags=tags,
        summary=summary or None,
        project_path=project_path,
    )
    report.note = saved.path
    return saved.path
