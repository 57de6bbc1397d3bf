"""Read what coding agents keep on disk: who is waiting, where you left off, what you decided."""

from backtrail.errors import Ambiguous, BacktrailError, InputError, NotFound

# Importing `typing` would add a third to a command that `serve` answers.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from backtrail.api import Backtrail

__all__ = ["Ambiguous", "Backtrail", "BacktrailError", "InputError", "NotFound"]


def __getattr__(name: str) -> "type[Backtrail]":
    """Lazily, so that the command line does not pay for the API's imports."""
    if name != "Backtrail":
        raise AttributeError(f"module 'backtrail' has no attribute {name!r}")
    from backtrail.api import Backtrail

    return Backtrail
