"""The picker's screen: the query, the filters, the list and the preview, kept current from other threads."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from msgspec import structs
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.widgets import Static

from backtrail.base.log import log_ignored
from backtrail.base.paths import home_folder, project_name, shorten_home
from backtrail.base.scrub import repair
from backtrail.base.text.prose import count
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.resume.entries import Entry, Listing, View, find_entries
from backtrail.features.search.results import Mode
from backtrail.tui import bars
from backtrail.tui.indexer import IndexerProcess, News
from backtrail.tui.preview import draw_preview
from backtrail.tui.query_line import QueryLine
from backtrail.tui.session_list import SessionList
from backtrail.tui.threads import WorkThread

if TYPE_CHECKING:
    from backtrail.features.resume.handoff import Handoff
    from backtrail.features.resume.open import Opened
    from backtrail.features.resume.resume import ResumePlan

Outcome: TypeAlias = "ResumePlan | Handoff | Opened"

_INTERRUPTED = 130
_BAR_PADDING = 2
# How long an exit waits for a thread: a pin or a copy that was asked for should happen.
_PATIENCE_SECONDS = {"actions": 3.0, "reader": 0.1}


class Browser(App[Outcome]):
    """Finding a session. `Picker` adds what can be done with it."""

    CSS_PATH = "picker.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-tiny"), (40, "-narrow"), (130, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (16, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "quit"),
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("up,ctrl+p", "move(-1)"),
        Binding("down,ctrl+n", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("shift+up", "scroll_preview(-3)"),
        Binding("shift+down", "scroll_preview(3)"),
        Binding("tab", "next_agent(1)", priority=True),
        Binding("shift+tab", "next_agent(-1)", priority=True),
        Binding("ctrl+r", "choose_project"),
        Binding("ctrl+d", "toggle_folder", priority=True),
    ]

    def __init__(self, env: Mapping[str, str], indexer: IndexerProcess, view: View, verb: str) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.view, self.verb = view, verb
        self.listing: Listing | None = None
        self.warnings: list[str] = []
        self.sessions = SessionList()
        self._input = QueryLine()
        self._env, self._home, self._here = env, home_folder(env), view.filters.cwd or _working_folder()
        self._mode: Mode = "keyword"
        self._indexer = indexer
        self.is_reading, self._wants_model = True, True
        self._put_off: list[Callable[[], object]] = []
        self._previewed: Entry | None = None
        self._parts: dict[str, Static] = {}
        self._threads: dict[str, WorkThread] = {}

    def compose(self) -> ComposeResult:
        with Horizontal(classes="bar"):
            yield Static("❯", id="prompt")
            yield self._input
            yield self._part("count")
        with Horizontal(classes="bar"):
            yield self._part("filters")
            yield self._part("doing")
        with Container(id="panes") as self._panes:
            yield self.sessions
            with VerticalScroll(id="pane", can_focus=False) as self._pane:
                yield self._part("preview")
            yield self._part("empty")
        yield self._part("elsewhere")
        yield self._part("message")
        yield self._part("keys", classes="bar")

    def on_mount(self) -> None:
        self._draw_filters()
        self.reload()
        self._indexer.listen(partial(self.call_later, self._take_news))

    def on_resize(self, event: events.Resize) -> None:
        self._parts["keys"].update(bars.draw_keys(self.verb, event.size.width - _BAR_PADDING))

    def on_unmount(self) -> None:
        self._indexer.close()
        for name, thread in self._threads.items():
            thread.close(_PATIENCE_SECONDS.get(name, 0))

    def thread(self, name: str) -> WorkThread:
        if name not in self._threads:
            self._threads[name] = WorkThread(
                self._env, partial(self.call_later, self._note_warning), partial(self.call_later, self._fail)
            )
        return self._threads[name]

    def say(self, message: str, style: str = "green") -> None:
        self._parts["message"].update(Text.assemble((repair(message), style)))
        self._parts["message"].display = bool(message)

    def reload(self) -> None:
        view, mode = self.view, self._mode

        def job(workspace: Workspace) -> None:
            try:
                listing = find_entries(workspace, view, mode)
            except BacktrailError as error:
                listing = Listing(view, problem=str(error))
            self.call_later(self._show, listing)

        self.thread("reader").supersede("listing", job)

    def when_current(self, act: Callable[[], object]) -> None:
        """A key that is pressed straight after typing is meant for the results of that typing."""
        self._show_view(structs.replace(self.view, query=self._input.value))
        if self.listing and self.listing.view == self.view:
            act()
        else:
            self._put_off.append(act)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self.screen_stack) == 1 or action == "interrupt"

    def on_input_changed(self) -> None:
        self._show_view(structs.replace(self.view, query=self._input.value))

    def on_session_list_moved(self) -> None:
        self.say("")
        self._preview()

    def action_interrupt(self) -> None:
        self.exit(return_code=_INTERRUPTED)

    def action_move(self, lines: int) -> None:
        self.when_current(partial(self.sessions.move, lines))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.sessions.size.height)

    def action_scroll_preview(self, lines: int) -> None:
        self._pane.scroll_relative(y=lines, animate=False)

    def action_next_agent(self, step: int) -> None:
        options = [(), *((name,) for name in (self.listing.agents if self.listing else ()))]
        at = options.index(self.view.filters.sources) + step if self.view.filters.sources in options else 0
        self._filter(sources=options[at % len(options)])

    def action_toggle_folder(self) -> None:
        if self._here:
            self._filter(cwd=None if self.view.filters.cwd else self._here)
        else:
            self.say("The current folder no longer exists. Start the picker in another.", "red")

    def action_choose_project(self) -> None:
        from backtrail.tui.chooser import Choice, Chooser

        projects = self.listing.projects if self.listing else {}
        own = self.sessions.selected and self.sessions.selected.row.project_path
        choices = [
            Choice(
                project_name(path),
                partial(self._filter, project=path),
                f"{count(projects[path], 'session')} · {shorten_home(path, self._home)}",
            )
            for path in sorted(projects, key=lambda path: path != own)
        ]
        everything = Choice("All projects", partial(self._filter, project=None))
        choices.insert(0 if self.view.filters.project else 1, everything)
        self.push_screen(Chooser("Show which project?", choices))

    def _part(self, name: str, classes: str = "") -> Static:
        self._parts[name] = Static(id=name, classes=classes, markup=False)
        return self._parts[name]

    def _filter(self, **changes: object) -> None:
        self._show_view(View(self.view.query, structs.replace(self.view.filters, **changes)))

    def _show_view(self, view: View) -> None:
        if view != self.view:
            self.view = view
            self.sessions.release()
            self.say("")
            self._draw_filters()
            self.reload()

    def _draw_filters(self) -> None:
        labels = self.listing.agents if self.listing else {}
        self._parts["filters"].update(bars.draw_filters(self.view, labels, self._home))

    def _show(self, listing: Listing) -> None:
        is_new_view = not self.listing or self.listing.view != listing.view
        self.listing = listing
        self.sessions.show(listing.entries)
        self._panes.set_class(not listing.entries, "-empty")
        self._parts["empty"].update(bars.why_empty(listing, is_reading=self.is_reading))
        self._parts["count"].update(bars.draw_count(listing))
        self._parts["elsewhere"].update(" ".join(listing.elsewhere))
        self._parts["elsewhere"].display = bool(listing.elsewhere)
        self._draw_filters()
        self._preview()
        if listing.view != self.view:
            return
        if listing.notices and is_new_view:
            self.say(" ".join(listing.notices), "yellow")
        if listing.view.query.strip() and self._wants_model:
            self._wants_model = False
            self.thread("model").submit(self._load_model)
        put_off, self._put_off = self._put_off, []
        for act in put_off:
            act()

    def _preview(self) -> None:
        if entry := self.sessions.selected:

            def job(workspace: Workspace) -> None:
                self.call_later(self._show_preview, entry, draw_preview(workspace, entry))

            self.thread("reader").supersede("preview", job)

    def _show_preview(self, entry: Entry, text: Text) -> None:
        before, self._previewed = self._previewed, entry
        self._parts["preview"].update(text)
        if not before or (before.row.pk, before.hit) != (entry.row.pk, entry.hit):
            self._pane.scroll_home(animate=False)

    def _load_model(self, workspace: Workspace) -> None:
        from backtrail.features.search.semantic import warm_up

        if warm_up(workspace):
            self._mode = "auto"
            self.call_later(self.reload)

    def _take_news(self, news: News) -> None:
        self.is_reading = bool(news.doing)
        for warning in news.warnings:
            self._note_warning(warning)
        warned = f"{count(len(self.warnings), 'warning')} on exit" if self.warnings else ""
        self._parts["doing"].update(news.doing or warned)
        if news.failure:
            self.say(news.failure, "red")
        self.reload()

    def _note_warning(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, BacktrailError):
            raise error
        self._put_off.clear()
        self.say(str(error), "red")


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        log_ignored()
        return None
