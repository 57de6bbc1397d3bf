"""Reading one session into a batch. This is the part that runs in worker processes."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Struct, msgpack, structs

from backtrail.base.scrub import Cleaner
from backtrail.core.ingest.reducer import Memory, Reducer
from backtrail.core.ingest.scan import parser_version, place_of
from backtrail.errors import SourceError
from backtrail.sources.base import Reading, Ref, Source
from backtrail.sources.events import Continued
from backtrail.store.records import Batch, Checkpoint


class Job(Struct):
    source: Source
    ref: Ref
    patterns: tuple[str, ...]
    state: bytes | None
    keep_diffs: bool = True


class Done(Struct):
    """`skipped` counts this read alone. With `more`, the job goes on from the batch's checkpoint."""

    batch: Batch
    skipped: dict[str, int]
    more: bool


class Failed(Struct):
    reason: str


class _Saved(Struct):
    mark: Any
    memory: Memory
    skipped: dict[str, int]
    is_first_pass: bool


def run_job(job: Job) -> Done | Failed:
    try:
        return _read(job)
    except SourceError as error:
        return Failed(str(error))
    except OSError as error:
        return Failed(f"{error.strerror}. Check the file and its permissions.")
    except Exception as error:  # a fault in one source's parser must cost one session only
        return Failed(f"{type(error).__name__}: {error}. Please report this fault in its reader.")


def read_whole(job: Job) -> Iterator[Done | Failed]:
    """Each part of the session in turn, with no checkpoint saved in between."""
    while True:
        yield (result := run_job(job))
        if isinstance(result, Failed) or not result.more:
            return
        job = structs.replace(job, state=result.batch.checkpoint.state)


@cache
def _cleaner(patterns: tuple[str, ...]) -> Cleaner:
    return Cleaner(patterns)


def _read(job: Job) -> Done:
    clean, ref = _cleaner(job.patterns), job.ref
    saved = msgpack.decode(job.state, type=_Saved) if job.state else None
    reading = Reading(saved.mark if saved else None)
    fold, skipped, is_first_pass = Reducer(clean, keep_diffs=job.keep_diffs), Counter[str](), True
    for event in job.source.read(ref, reading):
        if isinstance(event, Continued) and saved:
            fold, skipped, is_first_pass = (
                Reducer(clean, saved.memory, keep_diffs=job.keep_diffs),
                Counter(saved.skipped),
                saved.is_first_pass,
            )
        else:
            fold.apply(event)
    blocks, memory = fold.finish(), fold.memory
    newly_skipped = {clean(reason): number for reason, number in reading.skipped.items()}
    skipped.update(newly_skipped)
    state = _Saved(clean.deep(reading.mark), memory, dict(skipped), is_first_pass and reading.more)
    facts = memory.facts
    last_active = facts.updated_at or facts.created_at or ref.modified
    batch = Batch(
        source=job.source.name,
        id=ref.id,
        source_path=clean.path(ref.path),
        facts=structs.replace(
            facts,
            host=facts.host or job.source.root.host,
            created_at=facts.created_at or last_active,
            updated_at=last_active,
        ),
        turns=list(fold.turns.values()),
        outcomes=fold.outcomes,
        retracted=fold.retracted,
        blocks=blocks,
        work=fold.log.work,
        inherited_count=memory.inherited_count,
        inherited_keys=fold.withdrawn_copies,
        all_keys=memory.keys if is_first_pass and not reading.more else None,
        is_partial=is_first_pass and reading.more,
        checkpoint=Checkpoint(
            path=place_of(ref),
            fingerprint="" if reading.more else ref.fingerprint,
            version=parser_version(job.source),
            modified=ref.modified,
            watched=reading.watched,
            skipped=dict(skipped),
            state=None if reading.mark is None else msgpack.encode(state),
        ),
    )
    return Done(batch, newly_skipped, reading.more)
