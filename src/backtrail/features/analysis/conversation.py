"""The code-writing model's conversation, which is summarised before it outgrows the context limit."""

from backtrail.base.text.tokens import BYTES_PER_TOKEN
from backtrail.core.llm.errors import ContextTooLong
from backtrail.core.llm.protocol import Message, Reply
from backtrail.features.analysis import recursive_prompts as prompts
from backtrail.features.analysis.calls import Calls, cut_to, size_of

SUMMARISE_AT = 0.9
_LONGEST_REPLY = 8192
_LONGEST_SUMMARY = 4096
_SHORTEST_REPLY = 64


class Conversation:
    def __init__(self, calls: Calls, instructions: str, task: str) -> None:
        self._calls = calls
        self._system, self._task = Message("system", instructions), task
        self._opening = Message("user", task)
        self._steps: list[Message] = []
        # How far the server's own count is above the estimate.
        self._undercount = 0

    def add(self, reply: str, output: str) -> None:
        self._steps += [Message("assistant", reply), Message("user", output)]

    def next_reply(self) -> Reply:
        may_summarise = bool(self._calls.limits.context_limit and self._steps)
        if may_summarise and self._size >= SUMMARISE_AT * self._calls.limit:
            self._summarise(self._calls.limit - self._undercount)
        try:
            return self._ask()
        except ContextTooLong:
            if not (may_summarise and self._steps):
                raise
        self._summarise(self._size // 2)
        return self._ask()

    @property
    def _messages(self) -> list[Message]:
        return [self._system, self._opening, *self._steps]

    @property
    def _size(self) -> int:
        return size_of(self._messages) + self._undercount

    def _ask(self) -> Reply:
        room = max(_SHORTEST_REPLY, self._calls.limit - self._size)
        reply = self._calls.text(self._messages, min(_LONGEST_REPLY, self._calls.limit // 4, room))
        self._undercount = max(0, reply.input_tokens - size_of(self._messages))
        return reply

    def _summarise(self, limit: int) -> None:
        self._calls.tell(
            "stage", f"Summarising the conversation at {self._size:,} tokens; the sandbox is kept"
        )
        longest = min(_LONGEST_SUMMARY, limit // 8)
        system = Message("system", prompts.SUMMARISE)
        log = "\n\n".join(
            f"[{'you' if message.role == 'assistant' else 'sandbox'}]\n{message.content}"
            for message in self._messages[1:]
        )
        room = limit - longest - size_of([system, Message("user", "")])
        summary = self._calls.text([system, Message("user", _without_middle(log, room))], longest).text
        self._opening = Message(
            "user", f"{self._task}\n\nYour work so far:\n{cut_to(summary, longest * 3 // 2)}"
        )
        self._steps, self._undercount = [], 0


def _without_middle(text: str, tokens: int) -> str:
    if len(text.encode()) <= tokens * BYTES_PER_TOKEN:
        return text
    gap = "\n[…]\n"
    half = (tokens - len(gap)) // 2
    return cut_to(text, half) + gap + cut_to(text[::-1], half)[::-1]
