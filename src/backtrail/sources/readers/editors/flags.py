"""Guessing from a saved "working" or "waiting" flag, which outlives a crash or a closed window."""

import os
import re
import time
from functools import cached_property
from typing import Literal

from backtrail.base.log import log_ignored
from backtrail.sources.base import LiveSignal

Flag = Literal["waiting", "working"]

# Seconds for which a flag counts: on its own, and while an editor that is older than it runs.
_ALONE: dict[Flag, int] = {"waiting": 15 * 60, "working": 5 * 60}
_WITH_EDITOR: dict[Flag, int] = {"waiting": 24 * 3600, "working": 2 * 3600}
_STALE_AFTER = 15 * 60
_CLOCK_SLACK = 120

LONGEST_LIFE = max(_WITH_EDITOR.values())


class FlagJudge:
    """`process_name` is a pattern for the editor's processes. They are looked up once, and only if needed."""

    def __init__(self, process_name: str) -> None:
        self._process_name = re.compile(process_name, re.IGNORECASE)

    def signal(
        self, session_id: str, flag: Flag, raised: float, *, saved: float = 0, reason: str | None = None
    ) -> LiveSignal | None:
        """`raised` is when the flag is known to have been true, and `saved` any later sign of work."""
        now = time.time()
        if not -_CLOCK_SLACK <= now - raised <= _WITH_EDITOR[flag]:
            return None
        started = self._editor_started
        if (now - raised > _ALONE[flag]) if started is None else (started > raised):
            return None
        is_stale = flag == "working" and now - max(raised, saved) > _STALE_AFTER
        return LiveSignal(
            id=session_id, state="stale" if is_stale else flag, reason=reason, since=raised, certain=False
        )

    @cached_property
    def _editor_started(self) -> float | None:
        import psutil

        starts = []
        for process in psutil.process_iter():
            try:
                if self._process_name.fullmatch(process.name()) and (
                    os.name == "nt" or process.uids().real == os.getuid()
                ):
                    starts.append(process.create_time())
            except (psutil.Error, SystemError):  # on macOS, reading a long name can raise the latter
                log_ignored()
                continue
        return min(starts, default=None)
