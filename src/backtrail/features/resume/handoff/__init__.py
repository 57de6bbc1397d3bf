"""A brief from which another agent can carry on. It is made from the transcript alone, with no model."""

import math
import os

from msgspec import Struct, field, structs

from backtrail.base.text.tokens import BYTES_PER_TOKEN
from backtrail.core.live.lookup import look_up
from backtrail.core.remotes.listing import ssh_destination
from backtrail.core.sessions.filters import source_name
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError
from backtrail.features.resume.handoff.layout import lay_out
from backtrail.features.resume.handoff.sections import Story
from backtrail.features.resume.programs import make_launch
from backtrail.features.resume.resume import choose_folder, launch_problems
from backtrail.model import DEFAULT_BRIEF_TOKENS, Launch, Session
from backtrail.store.sessions import SessionRow

LEAST_BUDGET = 200
# Linux takes at most 128 KB in one argument.
MOST_STARTING_BUDGET = 30_000

_TERSE_BELOW = 600


class Handoff(Struct):
    """`tokens` is an estimate on the high side. `launch` starts the next agent, if one was named."""

    session: Session
    brief: str
    tokens: int
    launch: Launch | None = None
    problems: list[str] = field(default_factory=list)
    # Why the next agent does not start where the session began.
    moved: str | None = None

    def checked(self) -> Launch:
        if self.problems or not self.launch:
            raise BacktrailError(
                " ".join([*self.problems, "Without --to, the brief is printed for you to paste."])
            )
        return self.launch


def write_handoff(
    workspace: Workspace,
    session_id: str,
    *,
    to: str | None = None,
    budget: int = DEFAULT_BRIEF_TOKENS,
    folder: str | None = None,
) -> Handoff:
    if budget < LEAST_BUDGET:
        raise InputError(
            f"A budget of {budget} tokens is too small for a brief. Give {LEAST_BUDGET} or more."
        )
    if to is not None:
        to = source_name(to)
        workspace.sources.require(to, "--to")
        budget = min(budget, MOST_STARTING_BUDGET)
    workspace.ensure_fresh()
    row, session = look_up(workspace, session_id)
    story, terse = Story(workspace, row, session), budget < _TERSE_BELOW
    brief = lay_out(
        story.opening(terse=terse), story.sections(), story.closing(terse=terse), budget * BYTES_PER_TOKEN
    )
    handoff = Handoff(session, brief, math.ceil(len(brief.encode()) / BYTES_PER_TOKEN))
    if to is None:
        return handoff
    start, host, moved = _starting_place(workspace, row, session, folder)
    launch = make_launch(_start_argv(workspace, to, brief), start, ssh_destination(workspace.paths, host))
    return structs.replace(handoff, launch=launch, problems=launch_problems(workspace, launch), moved=moved)


def _starting_place(
    workspace: Workspace, row: SessionRow, session: Session, wanted: str | None
) -> tuple[str | None, str | None, str | None]:
    """The folder, its host and any notice. Another machine's work goes on in its clone here, if any."""
    if not row.host or not (row.is_cloned_here or row.shared_by):
        start, moved = choose_folder(workspace, session, wanted)
        return start, row.host, moved
    if wanted:
        return choose_folder(workspace, structs.replace(session, host=None), wanted)[0], None, None
    if not row.is_cloned_here:
        raise InputError(
            f"No clone of {row.shared_by}'s project is known on this machine. Name its folder with --in DIR."
        )
    folder = row.local_path(row.cwd or "")
    start = folder if folder != row.cwd and os.path.isdir(folder) else row.repository
    return start, None, f"The session was on {row.host}. This starts in {start}, without what was not pushed."


def _start_argv(workspace: Workspace, name: str, brief: str) -> list[str]:
    def start(source_name: str) -> list[str] | None:
        source = workspace.sources.owner(source_name, None)
        return source.start_argv(brief) if source else None

    if argv := start(name):
        return argv
    raise InputError(
        f"{workspace.sources.label(name)} cannot be started with a prompt. Use --copy and paste the brief, "
        f"or give --to one of: {', '.join(filter(start, workspace.sources.usable))}."
    )
