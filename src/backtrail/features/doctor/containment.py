"""A check that raises costs only itself."""

from collections.abc import Callable, Iterable

from backtrail.errors import BacktrailError
from backtrail.model import Check

REPORT = "Upgrade backtrail, or the plugin. If that does not help, report this line."


def failure(name: str, message: str) -> Check:
    """backtrail's messages give the cause, and in their last sentence the fix."""
    cause, _, fix = message.rpartition(". ")
    return Check(name, "fail", f"{cause}.", fix) if cause else Check(name, "fail", message, REPORT)


def contained(name: str, checks: Callable[[], Iterable[Check]]) -> list[Check]:
    found: list[Check] = []
    try:
        for check in checks():
            found.append(check)
    except BacktrailError as error:
        found.append(failure(name, str(error)))
    except Exception as error:
        found.append(Check(name, "fail", f"The check failed with {type(error).__name__}: {error}", REPORT))
    return found
