"""backtrail in Claude Code's status line, ahead of the command that the user has there."""

import re

from backtrail.base.regexes import regex
from backtrail.features.memory.install.invocation import flags_of
from backtrail.features.memory.install.json_document import JsonDocument

_KEY = "statusLine"
# The user's command runs in the same shell as before. The line break ends any comment in it.
_PIPELINE = regex(r"(.*? statusline) --pass \| \( (.*)\n\)", re.DOTALL)


def add_status_line(text: str, command: str) -> str:
    document = JsonDocument(text)
    theirs = _their_command(_command(document))
    document.set([_KEY, "type"], "command")
    document.set([_KEY, "command"], f"{command} --pass | ( {theirs}\n)" if theirs.strip() else command)
    return document.text


def remove_status_line(text: str) -> str:
    document = JsonDocument(text)
    command = _command(document)
    if (theirs := _their_command(command)) == command:
        return text
    if theirs:
        document.set([_KEY, "command"], theirs)
    else:
        document.remove([_KEY])
    return document.text


def has_status_line(text: str) -> bool:
    return remove_status_line(text) != text


def _command(document: JsonDocument) -> str:
    command = document.get([_KEY, "command"], object) or ""
    if not isinstance(command, str):
        raise ValueError(f"{_KEY}.command is not text")
    return command


def _their_command(command: str) -> str:
    if (piped := _PIPELINE.fullmatch(command)) and flags_of(piped[1], "statusline") == []:
        return piped[2]
    return "" if flags_of(command, "statusline") == [] else command
