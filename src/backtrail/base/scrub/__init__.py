"""The one door for text: repair Unicode, remove terminal control sequences, redact secrets."""

from backtrail.base.scrub.cleaner import REDACTED, Cleaner, repair

__all__ = ["REDACTED", "Cleaner", "repair"]
