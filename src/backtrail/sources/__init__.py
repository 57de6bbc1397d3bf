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
    from backtrail.sources.jsonl_source import JsonlSource as JsonlSource
    from backtrail.sources.readers.branches import TreeState as TreeState
    from backtrail.sources.readers.branches import TreeTranslator as TreeTranslator
    from backtrail.sources.readers.files import entries as entries
    from backtrail.sources.readers.files import file_ref as file_ref
    from backtrail.sources.readers.files import fingerprint as fingerprint
    from backtrail.sources.readers.files import read_side_json as read_side_json
    from backtrail.sources.readers.files import read_side_text as read_side_text
    from backtrail.sources.readers.format_checks import ExpectedFields as ExpectedFields
    from backtrail.sources.readers.jsonl import Translator as Translator
    from backtrail.sources.readers.jsonl import read_objects as read_objects
    from backtrail.sources.readers.settings_files import folder_setting as folder_setting
    from backtrail.sources.readers.settings_files import read_setting as read_setting
    from backtrail.sources.readers.sqlite import database_fingerprint as database_fingerprint
    from backtrail.sources.readers.sqlite import query_database as query_database
    from backtrail.sources.readers.tool_calls import call_events as call_events
    from backtrail.sources.readers.tool_calls import failure as failure
    from backtrail.sources.readers.values import block_text as block_text
    from backtrail.sources.readers.values import digest as digest
    from backtrail.sources.readers.values import integer as integer
    from backtrail.sources.readers.values import mapping as mapping
    from backtrail.sources.readers.values import mappings as mappings
    from backtrail.sources.readers.values import moment as moment
    from backtrail.sources.readers.values import nested as nested
    from backtrail.sources.readers.values import text as text
    from backtrail.sources.readers.values import todos as todos
    from backtrail.sources.registration import HookPlace as HookPlace
    from backtrail.sources.registration import Registration as Registration

_NAMES_BY_MODULE = {
    "errors": "SourceError",
    "model": "Check Session Todo",
    "sources.base": "LiveSignal Reading Ref Root Source Warn",
    "sources.events": """Aside Command Continued Event Facts Inherited Plan Prompt Reply Retraction Title
                         TodoList ToolCall ToolResult TurnEnded
                         Committed FileChanged Follows LimitSeen PullRequestOpened TokensUsed""",
    "sources.jsonl_source": "JsonlSource",
    "sources.registration": "HookPlace Registration",
    "sources.readers.branches": "TreeState TreeTranslator",
    "sources.readers.files": "entries file_ref fingerprint read_side_json read_side_text",
    "sources.readers.format_checks": "ExpectedFields",
    "sources.readers.jsonl": "Translator read_objects",
    "sources.readers.settings_files": "folder_setting read_setting",
    "sources.readers.sqlite": "database_fingerprint query_database",
    "sources.readers.tool_calls": "call_events failure",
    "sources.readers.values": "block_text digest integer mapping mappings moment nested text todos",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"backtrail.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
