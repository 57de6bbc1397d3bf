import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from backtrail.base.scrub import repair
from backtrail.base.text.decoding import decode_exact
from backtrail.cli import options
from backtrail.cli.output import print_json
from backtrail.errors import BacktrailError, InputError


@contextmanager
def _errors_as_json() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        message, code = error.format_message() + hint, error.exit_code
    except BacktrailError as error:
        message, code = str(error), error.exit_code
    except OSError as error:
        message, code = f"{error}. Check the path and its permissions.", 1
    else:
        return
    print_json({"error": repair(message)})
    raise click.exceptions.Exit(code)


class _JsonGroup(click.Group):
    """Scripts written for Agent-note read errors from stdout too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_as_json():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _errors_as_json():
            return super().invoke(ctx)


def _shared_options(function: Callable[..., None]) -> Callable[..., None]:
    always_json = click.option("--json", is_flag=True, expose_value=False, hidden=True)
    return always_json(options.verbose_option(function))


_tag_filter = click.option("--tag", "tags", multiple=True, help="Only notes with this tag. May be repeated.")


@click.group(
    "note",
    cls=_JsonGroup,
    no_args_is_help=False,
    **options.examples(
        "echo 'We keep SQLite.' | backtrail note create --input - --title 'Queue choice' --tag decision",
        "backtrail note search job queue",
        "backtrail note import --session 3f2a91c4",
    ),
)
@_shared_options
def command() -> None:
    """Save and find durable notes. The output is always JSON."""


@command.command(
    **options.examples(
        "backtrail note create 'Use pnpm'", "backtrail note create --input choice.md --tag decision"
    )
)
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--input", "source", metavar="PATH", help="Read the text from this file; - is stdin.")
@click.option("--title", help="[default: the time and date]")
@click.option("--tag", "tags", multiple=True, help="May be repeated, up to 8 times.")
@click.option("--summary", help="One sentence that says what the note holds.")
@click.option("--project", metavar="DIR", help="Its project's folder, or '' for none.  [default: this one]")
@_shared_options
def create(
    words: tuple[str, ...],
    source: str | None,
    title: str | None,
    tags: tuple[str, ...],
    summary: str | None,
    project: str | None,
) -> None:
    """Save a new note."""
    from backtrail.core.notes.limits import MAX_NOTE_BYTES
    from backtrail.features.memory.note_saving import save_note

    given = _either(words, source, "TEXT", "--input")
    is_typed = source is None and given != "-"
    content = repair(given) if is_typed else _read_input(given, "note", MAX_NOTE_BYTES).removeprefix("\ufeff")
    with options.open_workspace() as workspace:
        print_json(save_note(workspace, content, title=title, tags=tags, summary=summary, project=project))


@command.command("import", **options.examples("backtrail note import --input chat.txt --title 'Queue chat'"))
@click.option("--input", "source", metavar="PATH", help="The conversation's text; - reads stdin.")
@click.option("--session", "session_id", metavar="ID", help="Import this stored session instead.")
@click.option("--original-date", metavar="DATE", help="When the conversation took place.")
@click.option("--title", help="A name for the conversation.")
@_shared_options
def import_(source: str | None, session_id: str | None, original_date: str | None, title: str | None) -> None:
    """Keep a raw conversation, to write notes from."""
    from backtrail.core.notes.limits import MAX_IMPORT_BYTES
    from backtrail.core.notes.raw import import_conversation

    if (source is None) == (session_id is None):
        raise click.UsageError("Give either --input or --session.", click.get_current_context())
    with options.open_workspace() as workspace:
        if source is not None:
            content = _read_input(source, "conversation", MAX_IMPORT_BYTES)
            print_json(import_conversation(workspace, content, original_date=original_date, title=title))
        else:
            from backtrail.features.memory.session_import import import_session

            print_json(import_session(workspace, session_id or "", original_date=original_date, title=title))


@command.command(**options.examples("backtrail note search job queue --tag decision"))
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option("--query", help="Words or a question, in place of QUERY.")
@click.option("--limit", type=int, default=10, show_default=True, help="At most this many.")
@_tag_filter
@_shared_options
def search(words: tuple[str, ...], query: str | None, limit: int, tags: tuple[str, ...]) -> None:
    """Find notes by meaning, keywords and tags."""
    from backtrail.features.memory.note_search import search_notes

    query = _either(words, query, "QUERY", "--query")
    with options.open_workspace() as workspace:
        print_json(search_notes(workspace, query, limit=limit, tags=tags))


@command.command(**options.examples("backtrail note recent --days 30 --tag decision"))
@click.option("--days", type=int, default=7, show_default=True, help="How far back to look.")
@_tag_filter
@_shared_options
def recent(days: int, tags: tuple[str, ...]) -> None:
    """List recent notes, newest first."""
    from backtrail.core.notes.browse import recent_notes

    with options.open_workspace() as workspace:
        print_json(recent_notes(workspace, days, tags))


@command.command("tags", **options.examples("backtrail note tags"))
@_shared_options
def list_tags() -> None:
    """List the tags in use, with their counts."""
    from backtrail.core.notes.browse import tag_counts

    with options.open_workspace() as workspace:
        print_json(tag_counts(workspace))


@command.command(**options.examples("backtrail note read --path ~/.notes/2026-03-09/14-05-07.md"))
@click.argument("given", metavar="[PATH]", required=False)
@click.option("--path", help="A path from search or recent, in place of PATH.")
@click.option("--redact", is_flag=True, help="Scrub secrets, for a note on its way to a model.")
@_shared_options
def read(given: str | None, path: str | None, redact: bool) -> None:
    """Print one whole note."""
    from backtrail.core.notes.browse import read_note

    path = _either([given] if given else [], path, "PATH", "--path")
    with options.open_workspace() as workspace:
        print_json(read_note(workspace, path, redact=redact))


def _either(words: Sequence[str], value: str | None, argument: str, option: str) -> str:
    if bool(words) == (value is not None):
        raise click.UsageError(f"Give either {argument} or {option}.", click.get_current_context())
    return " ".join(words) if value is None else value


def _read_input(source: str, what: str, limit: int) -> str:
    from backtrail.core.notes.limits import too_large

    if source == "-":
        content = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    else:
        with open(os.path.expanduser(source), "rb") as file:
            content = file.read(limit + 1)
    if len(content) > limit:
        raise too_large(what, limit)
    try:
        return decode_exact(content)
    except UnicodeError:
        raise InputError(f"input must be valid UTF-8: {source}") from None
