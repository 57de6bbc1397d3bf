"""Prompts typed in the midst of a turn, which some versions record only as changes to their queue."""

from collections.abc import Iterator

from msgspec import Struct, field

from backtrail.sources.agents.claude_code.typed import typed_event
from backtrail.sources.events import Prompt
from backtrail.sources.readers.values import digest

_MOST_WAITING = 32
# Commands wait for the turn's end, and background tasks announce themselves in the same queue.
_NOT_FOR_THE_MODEL = ("/", '{"task_id"')


class Queued(Struct, array_like=True):
    """`words` is the digest of the text as typed, since a saved state is scrubbed."""

    text: str
    words: int
    typed_at: float | None
    taken_at: float | None = None


class PromptQueue(Struct):
    waiting: list[Queued] = field(default_factory=list)
    # Handed to the model. A row of their own may still follow.
    taken: list[Queued] = field(default_factory=list)
    is_draining: bool = False
    has_own_rows: bool = False

    def change(self, operation: str, content: object, at: float | None) -> None:
        event = typed_event(content, at, None)
        typed = (
            event.text if isinstance(event, Prompt) and not event.text.startswith(_NOT_FOR_THE_MODEL) else ""
        )
        if operation == "enqueue" and typed and not self.has_own_rows:
            self.waiting = [*self.waiting, Queued(typed, digest(typed), at)][-_MOST_WAITING:]
        elif operation == "dequeue":  # it starts the next turn, as an ordinary row
            self.waiting, self.is_draining = self.waiting[1:], True
        elif operation == "popAll":  # taken back into the input box
            self.waiting = []
        elif operation == "remove":
            for prompt in self.waiting:
                if not content or prompt.words == digest(typed):
                    self.waiting.remove(prompt)
                    self.taken.append(Queued(prompt.text, prompt.words, prompt.typed_at, at))
                    break

    def saw_attachment(self) -> None:
        """This client gives a row to each queued prompt that it delivers."""
        self.waiting, self.taken, self.has_own_rows = [], [], True

    def before_prompt(self, typed: str) -> Iterator[Prompt]:
        if not self.is_draining:  # left in the queue when the client closed
            self.waiting = []
        self.is_draining = False
        self.taken = [prompt for prompt in self.taken if prompt.text not in typed]
        return self.before_reply(None)

    def before_reply(self, at: float | None) -> Iterator[Prompt]:
        """A reply that was under way can be written after the prompt was taken, but has an earlier time."""
        while self.taken and (at is None or at > (self.taken[0].taken_at or 0)):
            prompt = self.taken.pop(0)
            yield Prompt(
                prompt.text, prompt.typed_at, f"queued/{prompt.typed_at}/{prompt.words}", queued=True
            )
