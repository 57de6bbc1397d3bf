"""What `fixes` returns. These are public shapes: fields are only ever added."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field


class Step(Struct, kw_only=True):
    """`text` is an edited path or a command. Only an edit whose diff was kept has a `patch`."""

    turn: int
    kind: Literal["edit", "command"]
    text: str
    patch: str | None = None
    failed: bool = False


def has_remedy(command: str | None, steps: list[Step]) -> bool:
    """Whether anything was done but to run the failed command again."""
    return any(step.text != command for step in steps)


class Fix(Struct, kw_only=True):
    """An earlier occurrence of an error, and what followed it.

    `command` is None if the person pasted the error. `explanation` is what the agent said next. If
    `confirmed`, the command passed at `passed_turn`, and that run is the last step.
    """

    session_id: str
    short_id: str
    source: str
    agent: str
    title: str
    project: str | None
    cwd: str | None
    turn: int
    at: datetime | None
    error: str
    command: str | None
    explanation: str | None
    steps: list[Step]
    omitted_steps: int
    confirmed: bool
    passed_turn: int | None

    @property
    def full_id(self) -> str:
        return f"{self.source}:{self.session_id}"

    @property
    def verdict(self) -> str:
        if self.confirmed and not has_remedy(self.command, self.steps):
            return f"It passed at turn {self.passed_turn}, with no edit or command in between."
        if self.confirmed:
            return f"Confirmed: the command passed at turn {self.passed_turn}."
        if self.steps:
            return "Not confirmed: no later run was seen to pass. These steps came next."
        return "Not confirmed: no edit or command followed soon after."


class Fixes(Struct, kw_only=True):
    """The best `fixes` of `total`."""

    fixes: list[Fix] = field(default_factory=list)
    total: int = 0
    notices: list[str] = field(default_factory=list)
    complete: bool = True
