"""Telling a plugin's own run from a person's session. Both may come through the SDK, as editors use it."""

import re
from collections.abc import Iterator

from msgspec import Struct

from backtrail.base.paths import recorded_path
from backtrail.base.regexes import regex
from backtrail.sources.events import Facts

# A program opens by telling the model what it is.
_BRIEFING = regex(
    r"""(?:Hello[^\n]{0,40},[ ])?
    (?: you[ ]are[ ](?:an?|the|continuing) | you[ ](?:watch|observe|will[ ]be[ ]given)
      | your[ ](?:task|job|role)[ ]is)\b""",
    re.IGNORECASE | re.VERBOSE,
)


class Automation(Struct):
    has_prompt: bool = False
    is_briefed: bool = False

    def after_prompt(self, typed: str, entrypoint: str, cwd: str) -> Iterator[Facts]:
        is_first, self.has_prompt = not self.has_prompt, True
        by_program = entrypoint.startswith("sdk")
        if is_first and (typed.startswith("<scheduled-task") or (by_program and _is_plugin_folder(cwd))):
            yield Facts(kind="scheduled")
        elif is_first and by_program and _BRIEFING.match(typed):
            self.is_briefed = True
            yield Facts(kind="scheduled")
        elif self.is_briefed and not typed.startswith("<") and not _BRIEFING.match(typed):
            self.is_briefed = False  # somebody is talking to it
            yield Facts(kind="main")


def _is_plugin_folder(cwd: str) -> bool:
    parts = recorded_path(cwd).parts
    is_worktree = any("worktrees" in part for part in parts)
    return not is_worktree and any(part.startswith(".claude") for part in parts[:-1])
