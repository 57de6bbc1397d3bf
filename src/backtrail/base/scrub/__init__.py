"""The one door for text: repair Unicode, remove terminal control sequences, redact secrets."""

from backtrail.base.scrub.cleaner import Cleaner, repair
from backtrail.base.scrub.marks import REDACTED, differs_only_in_marks

__all__ = ["REDACTED", "Cleaner", "differs_only_in_marks", "repair"]
