"""A session's last test run, and whether later work has overtaken it."""

from typing import NamedTuple

from backtrail.base.text.prompts import is_request
from backtrail.base.text.runners import Verdict, is_test_command, reported_verdict, run_verdict
from backtrail.core.sessions.families import family_of
from backtrail.core.workspace import Workspace
from backtrail.model import Turn
from backtrail.store import turns
from backtrail.store.database import Store
from backtrail.store.sessions import SessionRow, every_session

_RECENT_COMMANDS = 400
# After this many further requests, a run belongs to earlier work.
_MOVED_ON = 3


class LastTest(NamedTuple):
    """`verdict` is None when the runner gave no report. `row` may be a subagent."""

    row: SessionRow
    turn: Turn
    verdict: Verdict | None
    has_output: bool


def last_test(workspace: Workspace, row: SessionRow) -> LastTest | None:
    """Of the session and its subagents."""
    runs = filter(None, (_own_last_test(workspace.store, member) for member in family_of(workspace, row)))
    return max(runs, key=lambda run: _time(run.turn), default=None)


def is_overtaken(workspace: Workspace, row: SessionRow, run: LastTest) -> bool:
    """Whether the user has moved on, or any session in that folder has edited, committed or tested since."""
    store, at = workspace.store, _time(run.turn)

    def is_later(member: SessionRow, turn: Turn) -> bool:
        return turn.number > run.turn.number if member.pk == run.row.pk else _time(turn) > at

    prompts = turns.last_turns(store, row.pk, "user", limit=20)
    if sum(is_later(row, prompt) and is_request(prompt.text) for prompt in prompts) >= _MOVED_ON:
        return True
    others = [other for other in every_session(store, since=at) if _place(other) == _place(row)]
    return any(
        is_later(member, call) and _overtakes(store, member, call)
        for member in {each.pk: each for each in (run.row, row, *others)}.values()
        for call in turns.last_turns(store, member.pk, "tool", limit=_RECENT_COMMANDS, own=True)
    )


def _own_last_test(store: Store, row: SessionRow) -> LastTest | None:
    for call in turns.last_turns(store, row.pk, "tool", kind="shell", limit=_RECENT_COMMANDS, own=True):
        if call.status and not call.refused and is_test_command(call.text):
            output = turns.output_of(store, row.pk, call.number)
            verdict = run_verdict(call.text, output, exited_ok=call.status == "ok")
            return LastTest(row, call, verdict, bool(output.strip()))
    return None


def _overtakes(store: Store, row: SessionRow, call: Turn) -> bool:
    if call.kind == "edit":
        return call.status == "ok"
    if call.kind != "shell" or call.refused:
        return False
    # A script of any name may have run the tests.
    return (
        is_test_command(call.text)
        or (call.status == "ok" and "git commit" in call.text)
        or reported_verdict(turns.output_of(store, row.pk, call.number)) == "passed"
    )


def _place(row: SessionRow) -> tuple[str | None, str | None]:
    return row.host, row.worktree or row.cwd


def _time(turn: Turn) -> float:
    return turn.at.timestamp() if turn.at else 0
