"""What goes into a brief, section by section."""

import os
from collections.abc import Iterator

from msgspec import structs

from backtrail.base.clock import age
from backtrail.base.git.status import read_status
from backtrail.base.text.prompts import PLAN_HANDOFF, request_gist
from backtrail.base.text.prose import clip, count
from backtrail.base.text.replies import gist, only_announces
from backtrail.core.pages.export import code_span
from backtrail.core.workspace import Workspace
from backtrail.features.recap.evidence import Evidence, local_tree
from backtrail.features.recap.story import later_goal
from backtrail.features.recap.uncommitted import uncommitted_edits
from backtrail.features.resume.handoff import requests
from backtrail.features.resume.handoff.layout import Item, Section, ends
from backtrail.model import Session, Turn
from backtrail.store import turns
from backtrail.store.sessions import SessionRow, session_by_id

_ENDINGS = {
    "finished": "had finished its last turn",
    "unanswered": "never answered the last request",
    "open": "stopped in the middle of its last turn",
    "interrupted": "was interrupted by the user",
    "error": "stopped on an error",
    "limit": "hit a usage limit",
}
_OUTCOMES = {"ok": "", "failed": " (failed)", None: " (no result recorded)"}
_MOST_FORKS = 10
_LAST_STEPS = 8
_MOST_DIRTY_FILES = 15
_LONGEST_OUTPUT = 1500
_LONGEST_REPORT = 600


class Story:
    def __init__(self, workspace: Workspace, row: SessionRow, session: Session) -> None:
        self._workspace, self._row, self._session = workspace, row, session
        self._evidence = Evidence(workspace, row, session)
        self._turns = turns.load_turns(workspace.store, row.pk)

    def opening(self, *, terse: bool) -> str:
        session, live = self._session, self._session.live
        is_busy = live and live.state in ("working", "waiting")
        ending = f"is still {live.state}" if live and is_busy else _ENDINGS[self._evidence.ending]
        if session.continued_in and not is_busy:
            ending = f"handed its plan on to session {session.continued_in}"
        place = f" in {clip(session.cwd, 300)}" if session.cwd else ""
        place += f" on {session.host}" if session.host else ""
        advice = (
            f" Last activity{place}: {age(session.updated_at)}."
            " Check the files before you rely on this brief, and carry on with what is open."
            " If nothing is, say where things stand and ask the user."
        )
        title = clip(session.title.removeprefix("Handoff: "), 80)
        start = f"{requests.TITLE_PREFIX}{title}\n\nYou are taking over from {session.agent}, which {ending}."
        return start if terse else start + advice

    def closing(self, *, terse: bool) -> str:
        start = f"## Read more\n\n`backtrail show {self._session.full_id}`"
        more = "Add `--tools` for commands and their output, or `--turn N` to start at a turn."
        return start if terse else f"{start} prints the whole conversation. {more}"

    def sections(self) -> list[Section]:
        asked = requests.gather_wishes(list(self._conversation()), self._evidence.refusals)
        plan, reply = self._evidence.items.plan, self._evidence.last_reply
        if asked.goal and asked.goal.text.startswith(PLAN_HANDOFF) and plan and plan[:200] in asked.goal.text:
            asked = asked._replace(goal=Item(request_gist(asked.goal.text, 200), "quote"))
        when = "" if self._evidence.is_answered else ", before the latest request"
        exchange = [
            Section(requests.LATEST, [asked.latest] if asked.latest else [], 5),
            Section(
                f"The agent's last reply{when}",
                [Item(reply.text, "quote", shorten=ends)] if reply else [],
                3.5,
            ),
        ]
        return [
            Section(requests.GOAL, self._goal(asked.goal), 6),
            Section(requests.WISHES, asked.later, 7),
            Section("Plan", [Item(plan, "quote")] if plan else [], 4),
            Section("Done", list(self._done()), 2.5),
            *(exchange if self._evidence.is_answered else reversed(exchange)),
            Section("Open", list(self._open()), 5),
            Section("Last steps", self._last_steps(), 1.5),
            Section("Files changed", self._files(), 3),
            Section("Commits and pull requests", self._commits(), 2),
            Section("Last failure", list(self._failure()), 3.5),
            Section("Git state", list(self._git()), 2),
        ]

    def _goal(self, first: Item | None) -> list[Item]:
        if first is None:
            return []
        later = later_goal(self._evidence.course)
        if later is None or later.text in first.text:
            return [first]
        began = first._replace(text=f"The first request: {first.text}")
        return [Item(f"The work: {later.text}", "quote"), began]

    def _conversation(self) -> Iterator[Turn]:
        """The goal may be in the session that planned this one, or that a bare fork came from."""
        store = self._workspace.store
        lineage = [(self._row, self._turns)]
        for _ in range(_MOST_FORKS):
            row, own = lineage[-1]
            origin = row.forked_from or row.continued_from
            parent = origin and session_by_id(store, row.source, origin)
            if not parent or row.kind != "main" or any(turn.inherited for turn in own):
                break
            every = turns.load_turns(store, parent.pk)
            lineage.append((parent, [t for t in every if t.at and t.at.timestamp() <= (row.created_at or 0)]))
        for row, own in reversed(lineage):
            for turn in own:
                if turn.text.startswith(PLAN_HANDOFF) and row.pk != lineage[-1][0].pk:
                    continue  # nobody typed it, and the plan has its own section
                has_answer = turn.kind == "question" or turn.status == "failed" or turn.refused
                yield (
                    structs.replace(turn, output=turns.output_of(store, row.pk, turn.number))
                    if has_answer
                    else turn
                )

    def _output(self, turn: Turn) -> str:
        return turns.output_of(self._workspace.store, self._row.pk, turn.number)

    def _done(self) -> Iterator[Item]:
        evidence, top = self._evidence, len(self._turns)
        for index, turn in enumerate(self._reports()):
            yield Item(f"Reported at turn {turn.number}: {gist(turn.text, _LONGEST_REPORT)}", rank=index)
        yield from (Item(todo.text, rank=top) for todo in evidence.items.todos if todo.status == "done")
        yield from (
            Item(f"Plan step: {step.text}", rank=top) for step in evidence.plan_steps if step.status == "done"
        )
        if (test := evidence.last_test) and test.verdict == "passed":
            verdict = "The last test run passed" + ", but edits followed" * self._has_edits_after(test.turn)
            yield Item(f"{verdict}: {code_span(clip(test.turn.text, 160))}", rank=top + 1)

    def _has_edits_after(self, call: Turn) -> bool:
        return any(turn.kind == "edit" and turn.status == "ok" for turn in self._after(call))

    def _commits(self) -> list[Item]:
        commits, opened = self._evidence.commits, self._evidence.pull_requests
        lines = [f"{each.hash[:7]} {each.subject}" + " (inferred)" * (not each.certain) for each in commits]
        return [Item(line, rank=index) for index, line in enumerate([*lines, *opened])]

    def _reports(self) -> Iterator[Turn]:
        """The reply that closed each earlier request."""
        closing, last = None, self._evidence.last_reply
        for turn in self._turns:
            if turn.role == "assistant":
                closing = turn
            elif turn.kind:
                closing = None  # what was said before a call only announced it
            elif turn.role == "user" and closing:
                if closing != last and not only_announces(closing.text):
                    yield closing
                closing = None

    def _open(self) -> Iterator[Item]:
        evidence = self._evidence
        items = []
        if evidence.ending != "finished":
            call = evidence.last_call
            is_begun = evidence.ending != "unanswered"
            stage = "The last turn is unfinished." if is_begun else "The latest request is not begun."
            if call and call.refused:
                items.append(
                    f"The user stopped the work by refusing {self._step(call)}. Ask what to do instead."
                )
            elif call and not call.status:
                items.append(f"{stage} It is not known how this ended: {self._step(call)}")
            else:
                items.append(stage)
        if evidence.question:
            items.append(f"The user has not answered: {evidence.question}")
        if failing := evidence.failing_test:
            items.append(f"The last test run failed: {code_span(clip(failing.text, 160))}")
        if evidence.has_left_its_todos and evidence.open_todos:
            older = "; ".join(todo.text for todo in evidence.open_todos)
            items.append(f"Left unticked before the later requests, and perhaps done or dropped: {older}")
        else:
            items += [
                todo.text + " (in progress)" * (todo.status == "in_progress") for todo in evidence.open_todos
            ]
        steps = evidence.plan_steps
        if steps and all(step.status == "unverified" for step in steps):
            items.append("No step of the plan could be confirmed from the files. Check each one.")
        else:
            items += [f"Plan step, {step.status}: {step.text}" for step in steps if step.status != "done"]
        return (
            Item(text, rank=-index) for index, text in enumerate(items or ["Nothing is recorded as open."])
        )

    def _last_steps(self) -> list[Item]:
        prompts = self._evidence.prompts
        calls = [
            turn for turn in (self._after(prompts[0]) if prompts else self._turns) if turn.kind and turn.text
        ]
        items = [
            Item(
                self._step(call) + (" (refused by the user)" if call.refused else _OUTCOMES[call.status]),
                rank=index,
            )
            for index, call in enumerate(calls[-_LAST_STEPS:])
        ]
        # The agent never got to say what its last command showed.
        last = self._evidence.last_call
        if last and last.status == "ok" and (output := self._output(last).strip()):
            items.append(Item(ends(output, _LONGEST_OUTPUT), "code", rank=-1, shorten=ends))
        return items

    def _files(self) -> list[Item]:
        # From the turns, since a fork carries on its parent's edits too.
        edits = [turn for turn in self._turns if turn.kind == "edit" and not turn.refused]
        unsure = {path: _OUTCOMES[None] for turn in edits if not turn.status for path in turn.paths}
        sure = [path for turn in edits if turn.status == "ok" for path in turn.paths]
        notes = unsure | dict.fromkeys([*sure, *self._evidence.files_edited], "")
        return [
            Item(self._relative(path) + note, rank=index) for index, (path, note) in enumerate(notes.items())
        ]

    def _failure(self) -> Iterator[Item]:
        if self._row.ending_detail:
            yield Item(f"The session ended with: {clip(self._row.ending_detail, 300)}", "plain", rank=1)
        test = self._evidence.last_test
        failed = [
            turn
            for turn in self._turns
            if turn.status == "failed" and turn.kind != "recall" and not turn.refused
        ]
        # A test that still fails matters more than a later slip, such as a search without matches.
        if test and test.row.pk == self._row.pk and (test.verdict == "failed" or test.turn in failed):
            failed += [test.turn] * self._evidence.is_test_current
        # What failed before the last request is history, unless that request was cut short.
        recent = self._evidence.prompts[: 1 if self._evidence.ending == "finished" else 2]
        since = min((prompt.number for prompt in recent), default=0)
        last = failed[-1] if failed and (failed[-1].number > since or self._evidence.failing_test) else None
        if last is None:
            return
        later = self._after(last)
        # Calls without a text, such as waiting for a command's output, cannot be told apart.
        is_mended = bool(last.text) and any(
            (turn.tool, turn.text, turn.status) == (last.tool, last.text, "ok") for turn in later
        )
        calls = sum(bool(turn.kind) for turn in later)
        sequel = (
            " It succeeded later."
            if is_mended
            else f" {count(calls, 'more call')} followed."
            if calls
            else ""
        )
        yield Item(f"{self._step(last)} failed at turn {last.number}.{sequel}", "plain", rank=3)
        if not is_mended and (output := self._output(last).strip()):
            yield Item(ends(output, _LONGEST_OUTPUT), "code", rank=2, shorten=ends)

    def _git(self) -> Iterator[Item]:
        row, clean = self._row, self._workspace.clean.path
        status = read_status(tree) if (tree := local_tree(row)) else None
        if status is None or status.problem:
            why = status.problem if status and status.problem != "removed" else self._why_no_git()
            branch = f" The agent last recorded the branch {row.branch}." if row.branch else ""
            yield Item(clean(f"Not read: {why}.{branch}"), "plain")
            return
        if row.host:
            note = (
                f"This is the clone at {tree}. What was not pushed from {row.host} and fetched is not in it."
            )
            yield Item(clean(note), "plain", rank=3)
        moved = (
            f" (the session was on {row.branch})" if row.branch not in (None, "HEAD", status.branch) else ""
        )
        facts = [f"Branch {status.branch}{moved}", count(len(status.dirty), "uncommitted file")]
        facts += [count(status.unpushed, "unpushed commit")] if status.unpushed else []
        facts += [f"{status.behind} behind its upstream"] if status.behind else []
        yield Item(clean(", ".join(facts) + "."), "plain", rank=2)
        own = uncommitted_edits(self._evidence, status)
        for path in list(dict.fromkeys([*own, *status.dirty]))[:_MOST_DIRTY_FILES]:
            yield Item(clean(path), rank=path in own)

    def _why_no_git(self) -> str:
        if self._row.host:
            return "it is on another machine"
        if not self._row.cwd:
            return "the session's folder is not recorded"
        return (
            "the folder is in no repository" if os.path.isdir(self._row.cwd or "") else "the folder is gone"
        )

    def _after(self, turn: Turn) -> list[Turn]:
        if turn in self._turns:
            return self._turns[self._turns.index(turn) + 1 :]
        return [each for each in self._turns if each.at and turn.at and each.at > turn.at]  # a subagent's

    def _step(self, call: Turn) -> str:
        if call.kind == "plan":
            return f"{call.tool} (its plan)"
        return (
            f"{call.tool} {code_span(clip(self._relative(call.text), 200))}" if call.text else f"{call.tool}"
        )

    def _relative(self, path: str) -> str:
        inside = path.removeprefix(f"{self._row.cwd}/")
        return self._row.local_path(path) if inside == path else inside
