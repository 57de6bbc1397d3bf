"""One module per agent. A source lists its sessions and translates each into events.

A plugin imports all that it needs from here. Each name is loaded when it is first asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from backtrail.errors import SourceError as SourceError
    from backtrail.model import Check as Check
    from backtrail.model import Session as Session
    from backtrail.model import Todo as Todo
    from backtrail.sources.base import *  # noqa: F403
    from backtrail.sources.events import *  # noqa: F403
    from backtrail.sources.readers.files import entries as entries
    from backtrail.sources.readers.files import file_ref as file_ref
    from backtrail.sources.readers.jsonl import Translator as Translator
    from backtrail.sources.readers.jsonl import read_objects as read_objects
    from backtrail.sources.readers.sqlite import database_fingerprint as database_fingerprint
    from backtrail.sources.readers.sqlite import query_database as query_database
    from backtrail.sources.readers.values import moment as moment

_NAMES_BY_MODULE = {
    "errors": "SourceError",
    "model": "Check Session Todo",
    "sources.base": "LiveSignal Reading Ref Root Source Warn",
    "sources.events": """Aside Command Continued Event Facts Inherited Plan Prompt Reply Retraction Title
                         TodoList ToolCall ToolResult TurnEnded""",
    "sources.readers.files": "entries file_ref",
    "sources.readers.jsonl": "Translator read_objects",
    "sources.readers.sqlite": "database_fingerprint query_database",
    "sources.readers.values": "moment",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"backtrail.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
