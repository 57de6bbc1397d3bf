"""What a session's turns show: its goal, its last words, its last test run and its work."""

from functools import cached_property

from backtrail.base.text.prompts import is_farewell, is_request
from backtrail.base.text.replies import closing_question
from backtrail.base.text.subjects import Course
from backtrail.core.sessions.commits import commits_of
from backtrail.core.sessions.families import family_of
from backtrail.core.sessions.last_test import LastTest, is_overtaken, last_test
from backtrail.core.sessions.plan_steps import check_plan
from backtrail.core.workspace import Workspace
from backtrail.model import Commit, Ending, PlanStep, Session, Todo, Turn
from backtrail.store import sessions, turns, work
from backtrail.store.sessions import SessionRow, WorkItems
from backtrail.store.subjects import course_of

_RECENT_PROMPTS = 20
_TODO_TOOLS = r"(?i)todo|update_plan|^Task(?:Create|Update)$|task_tracker"
# A list that this many further requests have left untouched belongs to earlier work.
_MOVED_ON = 2
# After so many turns, one further request is enough.
_LONG_AGO = 100


def local_tree(row: SessionRow) -> str | None:
    """The session's working tree or, for another machine's, the clone on this one."""
    if not row.host:
        return row.worktree
    return row.repository if row.is_cloned_here else None


class Evidence:
    """One session's facts, each read from the store when first asked for."""

    def __init__(self, workspace: Workspace, row: SessionRow, session: Session) -> None:
        self.workspace, self.row, self.session = workspace, row, session
        self._store = workspace.store

    @cached_property
    def family(self) -> list[SessionRow]:
        """The session and its subagents."""
        return family_of(self.workspace, self.row) if self.session.subagent_ids else [self.row]

    @cached_property
    def items(self) -> WorkItems:
        return sessions.work_items(self._store, self.row.pk)

    @cached_property
    def course(self) -> Course:
        return course_of(self._store, self.row.pk)

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.items.todos if todo.is_open]

    @cached_property
    def has_left_its_todos(self) -> bool:
        """Whether the conversation has gone on to other work since the list last changed."""
        if not self.items.todos:
            return False
        listed = turns.last_call_named(self._store, self.row.pk, _TODO_TOOLS)
        later = [
            prompt for prompt in self.prompts if is_request(prompt.text) and prompt.number > (listed or 0)
        ]
        if listed and later and later[0].number - listed > _LONG_AGO:
            return True
        # Where an agent keeps its list apart from its turns, the first request is taken to have led to it.
        return len(later) - (listed is None) >= _MOVED_ON

    @cached_property
    def plan_steps(self) -> list[PlanStep]:
        return check_plan(self.workspace, self.row, self.items)

    @cached_property
    def _typed(self) -> list[Turn]:
        return turns.last_turns(self._store, self.row.pk, "user", limit=_RECENT_PROMPTS)

    @cached_property
    def prompts(self) -> list[Turn]:
        """The latest ones, newest first, with the slash commands that set the agent to work."""
        commands = turns.last_turns(self._store, self.row.pk, "command", limit=_RECENT_PROMPTS)
        answered = max((turn.number for turn in (self._last_tool, self._last_said) if turn), default=0)
        found = [turn for turn in self._typed if not is_farewell(turn.text)]
        found += [
            turn
            for turn in commands
            if turn.text.startswith("/") and is_request(turn.text) and turn.number < answered
        ]
        return sorted(found, key=lambda turn: -turn.number)

    @property
    def last_request(self) -> Turn | None:
        return next((prompt for prompt in self.prompts if is_request(prompt.text)), None)

    @cached_property
    def _last_said(self) -> Turn | None:
        return next(iter(turns.last_turns(self._store, self.row.pk, "assistant")), None)

    @cached_property
    def _last_tool(self) -> Turn | None:
        return next(iter(turns.last_turns(self._store, self.row.pk, "tool")), None)

    @cached_property
    def last_reply(self) -> Turn | None:
        """Not the goodbye that answered "exit"."""
        return self.reply_before(self._typed[0]) if self._was_left else self._last_said

    def reply_before(self, turn: Turn) -> Turn | None:
        replies = turns.last_turns(self._store, self.row.pk, "assistant", limit=100)
        return next((reply for reply in replies if reply.number < turn.number), None)

    @cached_property
    def last_call(self) -> Turn | None:
        """The tool call at which an unfinished turn stands."""
        call = self._last_tool
        spoken = [turn.number for turn in (self.last_reply, *self.prompts[:1]) if turn]
        return call if call and call.kind and call.number > max(spoken, default=0) else None

    @property
    def is_answered(self) -> bool:
        """Whether the last reply came after the last prompt."""
        return self.last_reply is not None and (
            not self.prompts or self.last_reply.number > self.prompts[0].number
        )

    @property
    def _was_left(self) -> bool:
        return bool(self._typed) and is_farewell(self._typed[0].text)

    @cached_property
    def ending(self) -> Ending:
        """Handing a plan on, or typing "exit" after an answer, cuts nothing short."""
        if self.row.ending in ("open", "unanswered", "interrupted"):
            is_handed_on = self.session.continued_in and self.last_call and self.last_call.kind == "plan"
            if is_handed_on or (self._was_left and self.is_answered and not self.last_call):
                return "finished"
        return self.row.ending

    @property
    def is_stopped(self) -> bool:
        return self.session.stopped_mid_task and self.ending != "finished"

    @cached_property
    def question(self) -> str | None:
        """The question that the agent ended its turn on."""
        if (
            self.last_reply
            and self.is_answered
            and self.ending == "finished"
            and not self.session.continued_in
        ):
            return closing_question(self.last_reply.text)
        return None

    @cached_property
    def refusals(self) -> list[Turn]:
        """Calls that the user turned down, and did not allow later. Dismissing a question forbids nothing."""
        handed_on = ("plan",) if self.session.continued_in else ()
        return [
            call
            for row in self.family
            for call in turns.refused_calls(self._store, row.pk)
            if call.kind not in ("question", *handed_on)
        ]

    @cached_property
    def last_test(self) -> LastTest | None:
        return last_test(self.workspace, self.row)

    @cached_property
    def is_test_current(self) -> bool:
        return self.last_test is not None and not is_overtaken(self.workspace, self.row, self.last_test)

    @property
    def failing_test(self) -> Turn | None:
        """A run whose runner reported failures that nothing later overtook."""
        run = self.last_test
        return run.turn if run and run.verdict == "failed" and self.is_test_current else None

    @cached_property
    def files_edited(self) -> list[str]:
        """Its subagents' edits too."""
        edited = (path for row in self.family for path in turns.files_edited(self._store, row.pk))
        return list(dict.fromkeys(edited))

    @cached_property
    def commits(self) -> list[Commit]:
        """Oldest first. Of one that was amended or rebased, only the last version."""
        latest = {each.subject or each.hash: each for each in commits_of(self.workspace, self.family)}
        return list(latest.values())

    @cached_property
    def pull_requests(self) -> list[str]:
        opened = work.load_pull_requests(self._store, [row.pk for row in self.family])
        return list(dict.fromkeys(each.url for each in opened))
