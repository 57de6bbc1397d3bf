"""Running a third party's source so that nothing it raises, prints or returns can hurt the others."""

import os
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from copy import deepcopy
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
from msgspec import structs

from backtrail.base.regexes import regex
from backtrail.base.scrub import repair
from backtrail.errors import SourceError
from backtrail.model import Check, Session
from backtrail.sources.base import LiveSignal, Reading, Ref, Root, Source, Warn
from backtrail.sources.entry_points import Plugin
from backtrail.sources.events import Event
from backtrail.sources.readers.values import moment
from backtrail.sources.registration import Registration

_NAME = regex(r"[a-z0-9][a-z0-9._-]*")
_ATTRIBUTES = {name: get_args(hint)[0] for name, hint in get_type_hints(Source).items()}
_TIMES = ("at", "created_at", "updated_at", "modified", "since")
# Redirecting stdout is process-wide, so two threads must not interleave it.
_ONE_AT_A_TIME = threading.RLock()


def load_plugin(plugin: Plugin) -> type[Source]:
    with _contained("loading it"):
        loaded = pkgutil.resolve_name(plugin.place.partition("[")[0].replace(" ", ""))
        if not (isinstance(loaded, type) and issubclass(loaded, Source)):
            raise TypeError(f"{plugin.place} is not a subclass of backtrail.sources.Source")
        _attributes(loaded)
        if loaded.name != plugin.name or not _NAME.fullmatch(plugin.name):
            raise ValueError("the class's name and the entry point's must be the same word, in lower case")
    return loaded


class Contained(Source):
    """Stands in for a plugin: it raises only `SourceError`, and passes on only well-formed values."""

    def __init__(self, source_class: type[Source], root: Root) -> None:
        super().__init__(root)
        with _contained("creating it"):
            vars(self).update(_attributes(source_class))
            self._source = source_class(root)
        with _contained("folders()"):
            self._folders = [Path(folder) for folder in self._source.folders()]
            for folder in self._folders:
                os.path.realpath(folder)

    def folders(self) -> list[Path]:
        return self._folders

    def scan(self, warn: Warn) -> list[Ref]:
        with _contained("scan()"):
            return [_checked_ref(ref) for ref in self._source.scan(lambda problem: warn(str(problem)))]

    def read(self, ref: Ref, reading: Reading) -> list[Event]:
        with _contained("read()"):
            start = deepcopy(reading.mark)
            events = [_checked(event, *get_args(Event)) for event in self._source.read(ref, reading)]
            if reading.more and reading.mark in (None, start):
                raise ValueError("it set `more` without moving `mark`, so it would never end")
            reading.watched = _as(reading.watched, dict[str, str])
        return events

    def live(self) -> list[LiveSignal] | None:
        with _contained("live()"):
            signals = self._source.live()
            return None if signals is None else [_checked(signal, LiveSignal) for signal in signals]

    def waits_for(self, path: str) -> Any:
        with _contained("waits_for()"):
            return _as(self._source.waits_for(path), str | None)

    def resume_argv(self, session: Session) -> Any:
        with _contained("resume_argv()"):
            return _as(self._source.resume_argv(session), list[str] | None)

    def start_argv(self, prompt: str) -> Any:
        with _contained("start_argv()"):
            return _as(self._source.start_argv(prompt), list[str] | None)

    def open_target(self, session: Session, prompt: str | None = None) -> Any:
        with _contained("open_target()"):
            return _as(self._source.open_target(session, prompt), str | list[str] | None)

    def checks(self) -> list[Check]:
        with _contained("checks()"):
            return [_checked(check, Check) for check in self._source.checks()]

    def registration(self) -> Registration | None:
        with _contained("registration()"):
            place = self._source.registration()
            return None if place is None else _checked(place, Registration)


@contextmanager
def _contained(step: str) -> Iterator[None]:
    try:
        with _ONE_AT_A_TIME, redirect_stdout(sys.stderr):
            yield
    except (SourceError, KeyboardInterrupt):
        raise
    except BaseException as error:  # sys.exit() too
        raise SourceError(f"{step} failed with {type(error).__name__}: {error}") from error


def _attributes(source_class: type[Source]) -> dict[str, Any]:
    return {name: _as(getattr(source_class, name), kind) for name, kind in _ATTRIBUTES.items()}


def _as(value: Any, kind: Any) -> Any:
    """Structs do not check their fields when they are made, so go through plain data."""
    return msgspec.convert(
        msgspec.to_builtins(value, enc_hook=os.fspath), kind, dec_hook=lambda _, path: Path(path)
    )


def _checked(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError(f"it gave a {type(value).__name__}, which is not part of the contract there")
    try:
        checked = _as(value, type(value))
    except msgspec.ValidationError as error:
        raise TypeError(f"in a {type(value).__name__}: {error}") from None
    for name in _TIMES:
        if (time := getattr(checked, name, None)) and moment(time) != time:
            raise ValueError(f"{type(value).__name__}.{name} is {time}, not epoch seconds; use moment()")
    return checked


def _checked_ref(ref: Ref) -> Ref:
    plain: Ref = _checked(structs.replace(ref, hint=None) if isinstance(ref, Ref) else ref, Ref)
    return structs.replace(plain, hint=ref.hint, fingerprint=repair(plain.fingerprint))
