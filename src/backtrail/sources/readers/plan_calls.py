"""Plans as turns, so that a later plan does not replace an earlier one."""

from collections.abc import Iterator

from backtrail.sources.events import Event, Plan, ToolCall, ToolResult
from backtrail.sources.readers.values import digest


def plan_events(plan: str, at: float | None) -> Iterator[Event]:
    """For a plan that no tool call presents. The same text twice is one turn."""
    if plan := plan.strip():
        call_id = f"plan/{digest(plan)}"
        yield Plan(plan)
        yield ToolCall(call_id, "Plan", "plan", plan, at)
        yield ToolResult(call_id, True, at=at)


def plan_heading(plan: str) -> str:
    return plan.lstrip().partition("\n")[0].strip()
