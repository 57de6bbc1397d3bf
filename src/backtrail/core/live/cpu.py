"""Which processes are using the processor now."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from backtrail.base.processes.table import cpu_seconds

BUSY_SHARE = 0.12

_SHORTEST_SECONDS = 0.15
_LONGEST_SECONDS = 5


class _Sample(NamedTuple):
    at: float
    used: dict[int, float]


_samples: list[_Sample] = []


def busy_groups(groups: Mapping[int, Sequence[int]]) -> set[int]:
    """The keys whose pids are busy together. It takes two samples, so only a first look has to pause."""
    global _samples
    if not groups:
        return set()
    now = time.monotonic()
    usable = [
        each for each in _samples if now - each.at < _LONGEST_SECONDS and groups.keys() <= each.used.keys()
    ]
    aged = [each for each in usable if now - each.at >= _SHORTEST_SECONDS]
    before = aged[-1] if aged else usable[0] if usable else _sample(groups)
    time.sleep(max(0, before.at + _SHORTEST_SECONDS - time.monotonic()))
    after = _sample(groups)
    _samples = [before, after]
    spent = {pid: used - before.used.get(pid, used) for pid, used in after.used.items()}
    enough = BUSY_SHARE * (after.at - before.at)
    return {key for key, pids in groups.items() if sum(spent[pid] for pid in pids) >= enough}


def _sample(groups: Mapping[int, Sequence[int]]) -> _Sample:
    return _Sample(time.monotonic(), {pid: cpu_seconds(pid) or 0 for pids in groups.values() for pid in pids})
