"""The list widget. It draws only the lines in sight, so its length costs nothing."""

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from backtrail.features.resume.entries import Entry
from backtrail.tui.rows import draw_row


class SessionList(ScrollView, can_focus=False):
    class Moved(Message):
        """The user went to another session."""

    class Chosen(Message):
        """A session was double-clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.cursor = 0
        self._held: int | None = None

    @property
    def selected(self) -> Entry | None:
        return self.entries[self.cursor] if self.entries else None

    def show(self, entries: list[Entry]) -> None:
        """The cursor stays on a held session, wherever that now is, and otherwise at the top."""
        before = self.cursor
        self.entries = entries
        self.cursor = next((at for at, entry in enumerate(entries) if entry.row.pk == self._held), 0)
        self.virtual_size = Size(0, len(entries))
        if self.cursor != before or self._held is None:
            self.call_after_refresh(self._reveal)
        self.refresh()

    def hold(self) -> None:
        self._held = self.selected.row.pk if self.selected else None

    def release(self) -> None:
        self._held = None

    def move(self, lines: int) -> None:
        self.cursor = max(0, min(self.cursor + lines, len(self.entries) - 1))
        self.hold()
        self._reveal()
        self.refresh()
        self.post_message(self.Moved())

    def render_line(self, y: int) -> Strip:
        at, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if at >= len(self.entries):
            return Strip.blank(width, self.rich_style)
        line = draw_row(self.entries[at], width, selected=at == self.cursor)
        return Strip(line.render(self.app.console)).apply_style(self.rich_style).crop_extend(0, width, None)

    def on_click(self, event: events.Click) -> None:
        if (at := event.y + self.scroll_offset.y) < len(self.entries):
            self.move(at - self.cursor)
            if event.chain == 2:
                self.post_message(self.Chosen())

    def on_resize(self) -> None:
        self._reveal()

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)
