"""The keys that act on the selected session, and running the picker on a terminal."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from backtrail.core.workspace import Workspace
from backtrail.features.resume.entries import Entry, View
from backtrail.tui import actions
from backtrail.tui.browser import Browser, Outcome
from backtrail.tui.indexer import IndexerProcess

Action = Callable[[Workspace, Entry], None]


class Picker(Browser):
    """It ends with what is to be started. With a `verb` other than "resume", the caller only reports that."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+y", "copy_command"),
        Binding("ctrl+t", "copy_id"),
        Binding("ctrl+s", "pin"),
        Binding("ctrl+o", "hand_off"),
    ]

    def __init__(
        self,
        env: Mapping[str, str],
        indexer: IndexerProcess,
        view: View,
        verb: str = "resume",
        force: bool = False,
        folder: str | None = None,
    ) -> None:
        super().__init__(env, indexer, view, verb)
        self._will_start, self._force, self._folder = verb == "resume", force, folder

    def on_input_submitted(self) -> None:
        self._on_selected(self._resume)

    def on_session_list_chosen(self) -> None:
        self._on_selected(self._resume)

    def action_copy_command(self) -> None:
        self._on_selected(self._copy_command)

    def action_copy_id(self) -> None:
        self._on_selected(self._copy_id)

    def action_pin(self) -> None:
        self._on_selected(self._pin)

    def action_hand_off(self) -> None:
        self._on_selected(self._ask_successor)

    def _on_selected(self, action: Action) -> None:
        def act() -> None:
            if entry := self.sessions.selected:
                self.sessions.hold()
                self._submit(action, entry)

        self.when_current(act)

    def _submit(self, action: Action, entry: Entry) -> None:
        self.thread("actions").submit(lambda workspace: action(workspace, entry))

    def _ask(self, question: str, entry: Entry, options: list[tuple[str, Action, str]]) -> None:
        from backtrail.tui.chooser import Choice, Chooser

        if len(self.screen_stack) == 1:
            choices = [
                Choice(label, partial(self._submit, act, entry), remark) for label, act, remark in options
            ]
            self.push_screen(Chooser(question, choices))

    # The rest runs in the actions' thread, and reaches the screen through `call_later`.

    def _finish(self, outcome: Outcome) -> None:
        self.call_later(self.exit, outcome)

    def _resume(self, workspace: Workspace, entry: Entry, *, is_confirmed: bool = False) -> None:
        plan = actions.plan(workspace, entry, self._folder)
        if self._will_start and plan.running and not (self._force or is_confirmed):
            again = partial(self._resume, is_confirmed=True)
            options = [("Go to it", self._go_to, ""), ("Start it a second time", again, "")]
            self.call_later(self._ask, plan.running, entry, options)
        elif self._will_start and plan.problems:
            self.call_later(
                self.say, " ".join([*plan.problems, "^O writes a brief to carry on from."]), "red"
            )
        else:
            self._finish(plan)

    def _go_to(self, workspace: Workspace, entry: Entry) -> None:
        self._finish(actions.go_to(workspace, entry))

    def _copy_command(self, workspace: Workspace, entry: Entry) -> None:
        command = actions.plan(workspace, entry, self._folder).launch.command
        self.call_later(self.say, actions.copy(workspace, command, f"the command: {command}"))

    def _copy_id(self, workspace: Workspace, entry: Entry) -> None:
        self.call_later(self.say, actions.copy(workspace, entry.row.id, f"the id: {entry.row.id}"))

    def _pin(self, workspace: Workspace, entry: Entry) -> None:
        self.call_later(self.say, actions.toggle_pin(workspace, entry))
        self.call_later(self.reload)

    def _ask_successor(self, workspace: Workspace, entry: Entry) -> None:
        from backtrail.features.resume.successors import successors

        agents = successors(workspace, entry.full_id)
        options: list[tuple[str, Action, str]] = [
            (each.label, partial(self._hand_off, to=each.source), "" if each.is_installed else "not on PATH")
            for each in agents
        ]
        options.insert(
            sum(each.is_installed for each in agents),
            ("Copy the brief", self._copy_brief, "for any other agent"),
        )
        question = f"Hand “{entry.row.title}” off to:"
        if entry.live and entry.live.state in ("working", "waiting"):
            busy = f"{entry.agent} is still {entry.live.state} there."
            question = f"{busy} Stop it, or both may edit the same files.\n{question}"
        self.call_later(self._ask, question, entry, options)

    def _hand_off(self, workspace: Workspace, entry: Entry, *, to: str) -> None:
        handoff = actions.hand_off(workspace, entry, to, self._folder)
        if self._will_start and handoff.problems:
            self.call_later(self.say, " ".join([*handoff.problems, "^O can copy the brief instead."]), "red")
        else:
            self._finish(handoff)

    def _copy_brief(self, workspace: Workspace, entry: Entry) -> None:
        handoff = actions.hand_off(workspace, entry, None)
        what = f"the brief (about {handoff.tokens} tokens)."
        self.call_later(self.say, actions.copy(workspace, handoff.brief, what))


def run_on_terminal(picker: Picker) -> "Outcome | None":
    with _stdout_on_terminal(), _measured_size():
        return picker.run()


@contextmanager
def _measured_size() -> Iterator[None]:
    """Textual would believe these over the terminal, and an exported size is often out of date."""
    saved = {name: os.environ.pop(name) for name in ("COLUMNS", "LINES") if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(saved)


@contextmanager
def _stdout_on_terminal() -> Iterator[None]:
    """Textual draws on stderr but measures stdout, which is a pipe in `$(backtrail resume --print)`."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stdout):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
