"""This machine's processes, only ever looked at. Their environment is never read."""

from backtrail.base.processes.identity import is_same_process, start_ticks, start_time

__all__ = ["is_same_process", "start_ticks", "start_time"]
