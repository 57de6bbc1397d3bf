"""Which turns a reader sees and how each is labelled, on a terminal, a page or an export."""

from backtrail.model import Turn


def is_shown(turn: Turn, tools: bool, focus: int | None) -> bool:
    """A refusal is the person's own act, so it shows where other calls do not."""
    is_talk = turn.role != "tool" or turn.tool in ("task", "error") or turn.refused
    return is_talk or tools or turn.number == focus


def is_markdown(turn: Turn) -> bool:
    """Whether a call's text is a plan or a list of todos."""
    return turn.kind == "plan" or (turn.kind == "other" and turn.text.startswith("- ["))


def speaker(turn: Turn, agent: str, owner: str | None = None) -> str:
    """`owner` is the teammate whose session it is."""
    person = owner or "You"
    return {"user": person, "command": person, "assistant": agent}.get(turn.role, turn.tool or "tool")


def margin_notes(turn: Turn, owner: str | None = None) -> str:
    notes = (
        f"#{turn.number}",
        turn.at and f"{turn.at.astimezone():%Y-%m-%d %H:%M}",
        f"refused by {owner or 'you'}" if turn.refused else turn.status == "failed" and "failed",
        turn.inherited and "inherited",
        turn.superseded and "superseded",
    )
    return " · ".join(note for note in notes if note)
