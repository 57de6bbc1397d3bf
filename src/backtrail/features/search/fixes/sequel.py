"""What followed an error: the edits and commands up to the failed command passing."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.text.diffs import hunks_of
from backtrail.base.text.runners import reported_verdict
from backtrail.features.search.fixes.commands import Action, actions, failing_action
from backtrail.features.search.fixes.shapes import Step
from backtrail.features.search.fixes.signature import Signature
from backtrail.model import Edit, Turn

# Past this many turns or prompts the work has moved on, and a pass says nothing about this error.
MOST_TURNS = 150
_MOST_PROMPTS = 2
_MOST_STEPS = 12
# With no pass to end them, later steps are ever less likely to belong to the fix.
_MOST_UNCONFIRMED_STEPS = 6
_COMPLAINT = regex(
    r"^\W*(?:fatal|panic|FAIL|Traceback)\b|^\S+:\d+:\d+: (?!warn)|\b[Ee]rror(?:\[| TS|:)|\wError:|not found$",
    re.MULTILINE,
)


class Sequel(NamedTuple):
    """The error's occurrences up to `last_turn` are part of the same story."""

    explanation: str | None
    steps: list[Step]
    omitted: int
    passed_turn: int | None
    last_turn: int


def follow(
    failure: Turn, error: str, later: Sequence[Turn], edits: Mapping[int, list[Edit]], signature: Signature
) -> Sequel:
    """`later` are the turns after `failure`, with their output. `edits` are by turn."""
    later = _before_prompt(later, _MOST_PROMPTS + 1)
    failed = failing_action(failure.text, error) if failure.kind == "shell" else None
    passed = next((turn for turn in later if failed and _passes(turn, failed, signature)), None)
    if passed:
        story = list(takewhile(lambda turn: turn is not passed, later))
    else:
        # The agent may have asked before it acted, and then the steps follow the next prompt.
        story = _before_prompt(later, 1)
        if not any(_steps(story, edits, signature)):
            story = _before_prompt(later, 2)
    steps = _joined(_steps(story, edits, signature))
    kept = steps[: _MOST_STEPS if passed else _MOST_UNCONFIRMED_STEPS]
    ending = [Step(turn=passed.number, kind="command", text=passed.text)] if passed else []
    return Sequel(
        explanation=next((turn.text for turn in story if turn.role == "assistant"), None),
        steps=kept + ending,
        omitted=len(steps) - len(kept) if passed else 0,
        passed_turn=passed.number if passed else None,
        last_turn=(passed or (story[-1] if story else failure)).number,
    )


def _joined(steps: Iterable[Step]) -> list[Step]:
    """Edits of one file in a row are one step."""
    joined: list[Step] = []
    for step in steps:
        last = joined[-1] if joined else None
        if not last or not (last.kind == step.kind == "edit" and last.text == step.text):
            joined.append(step)
        elif step.patch:
            last.patch = last.patch + hunks_of(step.patch) if last.patch else step.patch
    return joined


def _before_prompt(turns: Sequence[Turn], nth: int) -> list[Turn]:
    prompts = [place for place, turn in enumerate(turns) if turn.role == "user"]
    return list(turns[: prompts[nth - 1]] if len(prompts) >= nth else turns)


def _passes(turn: Turn, failed: Action, signature: Signature) -> bool:
    if turn.kind != "shell" or turn.status != "ok":
        return False
    again = [action for action in actions(turn.text) if action.repeats(failed)]
    output = turn.output or ""
    if not again or signature.find(output):
        return False
    # After a pipe the exit status is another program's, so the output has to tell.
    return not (again[-1].is_masked and (reported_verdict(output) == "failed" or _COMPLAINT.search(output)))


def _steps(turns: Sequence[Turn], edits: Mapping[int, list[Edit]], signature: Signature) -> Iterator[Step]:
    """Looking around changes nothing, and neither did a command that met the same error."""
    for turn in turns:
        if turn.refused:
            continue
        if recorded := edits.get(turn.number):
            yield from (Step(turn=turn.number, kind="edit", text=e.path, patch=e.patch) for e in recorded)
        elif turn.kind == "edit" and turn.status != "failed":
            yield from (Step(turn=turn.number, kind="edit", text=path) for path in turn.paths)
        elif turn.kind == "shell" and actions(turn.text) and not signature.find(turn.output or ""):
            yield Step(turn=turn.number, kind="command", text=turn.text, failed=turn.status == "failed")
