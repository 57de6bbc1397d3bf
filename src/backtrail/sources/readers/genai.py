"""Message parts and tools in Google's generative AI form, which Gemini CLI and Qwen Code share."""

import re
from collections.abc import Iterator
from typing import Any

from backtrail.base.regexes import regex
from backtrail.model import ToolKind
from backtrail.sources.events import Event, FileChanged, ToolResult
from backtrail.sources.readers.tool_calls import result_events
from backtrail.sources.readers.values import integer, mapping, mappings, nested, text

KINDS: dict[str, ToolKind] = {
    "run_shell_command": "shell",
    "replace": "edit",
    "edit": "edit",
    "write_file": "edit",
    "notebook_edit": "edit",
    "ask_user": "question",
    "ask_user_question": "question",
    "exit_plan_mode": "plan",
    "invoke_agent": "subagent",
    "delegate_to_agent": "subagent",
    "agent": "subagent",
    "task": "subagent",
}

_ATTACHMENTS = "--- Content from referenced files ---"
_SHELL_HEADER = regex(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", re.DOTALL)
# Esc on a running call is `cancelled` too, with other words.
_REFUSAL = regex(
    r"(?:\[Operation Cancelled\] )?(?:Reason: )?User (?:denied execution|did not allow tool call)"
)
_SHELL_FIELDS = ("Error", "Exit Code", "Signal", "Background PIDs", "Process Group PGID")


def spoken_parts(content: Any) -> list[str]:
    """The text parts, without thoughts and without the files that an `@` mention appends."""
    spoken = []
    for part in content if isinstance(content, list) else [content]:
        said = text(part) or ("" if mapping(part).get("thought") else text(mapping(part).get("text")))
        if said.strip() == _ATTACHMENTS:
            break
        if said:
            spoken.append(said)
    return spoken


def tool_result(call_id: str, parts: Any, status: Any, at: float | None, display: Any = None) -> ToolResult:
    """A command that exits with an error still has the status `success`, so its exit code decides."""
    answers = [part["functionResponse"] for part in mappings(parts) if "functionResponse" in part]
    # After a resume, a call's result can hold those of its neighbours too.
    answer = mapping(next((a for a in answers if mapping(a).get("id") == call_id), answers and answers[0]))
    error = text(nested(answer, "response.error"))
    output = error or text(nested(answer, "response.output")) or text(display)
    ok = not error and status not in ("error", "cancelled")
    if answer.get("name") == "run_shell_command":
        output, fields = _shell_report(output)
        exited_well = fields.get("Exit Code", "0") == "0" and "Signal" not in fields
        ok = ok and exited_well and not integer(mapping(display).get("exitCode"))
    return ToolResult(call_id, ok, output, at)


def outcome_events(result: ToolResult, display: Any, path: str = "") -> Iterator[Event]:
    """A result, or the refusal that it stands for, and the diff that the client displayed with it."""
    shown = mapping(display)
    path = text(shown.get("filePath")) or path or text(shown.get("fileName"))
    changes = []
    if shown.get("originalContent", "") is None or shown.get("isNewFile") is True:
        changes = [FileChanged("", path, after=text(shown.get("newContent")))]
    elif patch := text(shown.get("fileDiff")):
        changes = [FileChanged("", path, patch)]
    return result_events(result, _REFUSAL, changes)


def _shell_report(report: str) -> tuple[str, dict[str, str]]:
    """A command's own output, and the `Name: value` lines that the client put after it."""
    report = report.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    if not (header := _SHELL_HEADER.match(report)):
        return report, {}
    output = report[header.end() :]
    fields: dict[str, str] = {}
    for name in reversed(_SHELL_FIELDS):
        before, _, last = output.rpartition("\n")
        if last.startswith(f"{name}: "):
            output, value = before, last.removeprefix(f"{name}: ")
            fields |= {} if value == "(none)" else {name: value}
    return "\n".join(filter(None, ["" if output == "(empty)" else output, fields.get("Error")])), fields
