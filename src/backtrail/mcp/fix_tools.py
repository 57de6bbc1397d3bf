"""The tool that tells an agent what fixed an error before. Its docstring is what the model reads."""

from collections.abc import Iterator

from backtrail.base.clock import age
from backtrail.base.text.diffs import hunks_of
from backtrail.base.text.prose import clip, count
from backtrail.core.sessions.filters import Filters
from backtrail.features.search.fixes import finder
from backtrail.features.search.fixes.shapes import Fix
from backtrail.mcp.replies import DEFAULT_BUDGET, Budget, Limit, Offset, call_workspace, page_of

_COMMAND_CHARACTERS = 500
_DIFF_LINES = 30


def find_fixes(
    error: str,
    project: str | None = None,
    limit: Limit = finder.DEFAULT_FIXES,
    offset: Offset = 0,
    budget: Budget = DEFAULT_BUDGET,
) -> str:
    """What fixed this error before, in any agent's past session: the edits and commands between the failure
    and the same command passing. Give the message as it was printed. Paths, numbers and hashes may differ."""
    with call_workspace() as workspace:
        found = finder.find_fixes(workspace, error, Filters.parse(project=project), limit=offset + limit)
        workspace.complete = found.complete
        workspace.warnings[:0] = found.notices
        entries = ["\n".join(_lines(fix)) for fix in found.fixes[offset:]]
        return page_of(workspace, entries, offset, found.total, budget, "No past session met that error.")


def _lines(fix: Fix) -> Iterator[str]:
    yield " · ".join(filter(None, (clip(fix.title, 120), fix.agent, fix.project, age(fix.at))))
    yield f"id: {fix.full_id}, turn {fix.turn}"
    yield f"Failed: {clip(fix.command, _COMMAND_CHARACTERS)}" if fix.command else "The user pasted it."
    yield f"Error: {fix.error}"
    if fix.explanation:
        yield f"The agent said: {fix.explanation}"
    yield fix.verdict
    for step in fix.steps:
        if fix.omitted_steps and step is fix.steps[-1]:
            yield f"({count(fix.omitted_steps, 'step')} left out)"
        outcome = ", which failed" if step.failed else ""
        yield f"Turn {step.turn}, {step.kind}{outcome}: {clip(step.text, _COMMAND_CHARACTERS)}"
        diff = hunks_of(step.patch or "").splitlines()
        yield from diff[:_DIFF_LINES]
        if len(diff) > _DIFF_LINES:
            yield f"({count(len(diff) - _DIFF_LINES, 'line')} left out)"
