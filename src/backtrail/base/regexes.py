"""Regular expressions that compile when they are first used. A command uses few of those that it imports."""

import re
from typing import Any, AnyStr, cast


class _Later:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Kept, so that the next use costs no more than a compiled pattern's.
        value = self.__dict__[name] = getattr(re.compile(self._pattern, self._flags), name)
        return value


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """For a module's constants. Call its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Later(pattern, flags))
