import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json
from backtrail.errors import BacktrailError, InputError

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.features.upkeep.forget import Forgetting

_MOST_LISTED = 20


@click.command(
    "forget",
    **options.examples(
        "backtrail forget 3f2a91c4",
        "backtrail forget --project shop --yes",
        "backtrail forget --undo 3f2a91c4",
    ),
)
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--project", metavar="NAME", help="Every session of this project, by name or path.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option("--undo", is_flag=True, help="Read a forgotten or pruned session again, if its agent has it.")
@options.json_option
@options.verbose_option
def command(
    session_id: str | None, project: str | None, dry_run: bool, yes: bool, undo: bool, as_json: bool
) -> None:
    """Erase a session or a project from backtrail.

    Its text leaves the store, the indexes and the page, and it is not read again. The agent's own files
    are not touched.
    """

    from backtrail.features.upkeep.forget import forget

    if undo and dry_run:
        raise click.UsageError("--undo deletes nothing, so it has no --dry-run.")
    with options.open_workspace() as workspace:
        if undo:
            _undo(workspace, session_id, project, as_json)
            return
        confirm = partial(_confirm, dry_run=dry_run, yes=yes)
        result = forget(workspace, session_id, project=project, confirm=confirm, tell_remotes=_tell_remotes)
        if as_json:
            print_json(workspace.envelope(result))
            return
        click.echo(_summary("Forgot" if result.deleted else "Would forget", result))
        # Remotes were named first, and one that did not answer has a warning.
        holders = [each for each in result.still_held_by if each.kind != "remote"]
        if holders:
            click.echo("These still hold some of the text, and backtrail does not change them:")
        transcripts = [each for each in holders if each.kind == "transcript"]
        for holder in holders:
            if holder not in transcripts[_MOST_LISTED:]:
                click.echo(f"  {holder.kind}: {holder.place}")
        if len(transcripts) > _MOST_LISTED:
            click.echo(f"  and {count(len(transcripts) - _MOST_LISTED, 'more transcript')}; --json lists all")


def _tell_remotes(workspace: "Workspace") -> list[str]:
    from backtrail.features.sync.remotes import sync

    remotes = sync(workspace).remotes
    for remote in remotes:
        if remote.problem:
            workspace.warn(f"{remote.name} hears of this at the next sync: {remote.problem}")
    return [remote.name for remote in remotes if not remote.problem]


def _summary(verb: str, plan: "Forgetting") -> str:
    lines = [f"{verb} {count(len(plan.sessions), 'session')}:"]
    # Those that matter most must not be the ones that are cut off.
    for each in sorted(plan.sessions, key=lambda each: not (each.pinned or each.only_copy))[:_MOST_LISTED]:
        remarks = {
            "pinned": each.pinned,
            "the only copy": each.only_copy,
            f"with {count(each.subagents, 'subagent')}": each.subagents,
        }
        said = ", ".join(remark for remark, applies in remarks.items() if applies)
        lines.append(f"  {each.source}:{each.id}  {each.title}" + (f"  ({said})" if said else ""))
    if len(plan.sessions) > _MOST_LISTED:
        lines.append(f"  and {len(plan.sessions) - _MOST_LISTED} more")
    return "\n".join(lines)


def _confirm(plan: "Forgetting", *, dry_run: bool, yes: bool) -> bool:
    must_ask = not (dry_run or yes)
    if must_ask:
        click.echo(_summary("This erases", plan), err=True)
    if remotes := [holder.place for holder in plan.still_held_by if holder.kind == "remote"]:
        click.echo(
            f"Forgetting syncs with these remotes, and erases there too: {', '.join(remotes)}.", err=True
        )
    return _ask() if must_ask else not dry_run


def _ask() -> bool:
    click.echo("Go on? [y/N] ", err=True, nl=False)
    answer = sys.stdin.buffer.readline(100) if sys.stdin else b""
    if not answer.endswith(b"\n") or not sys.stdin.isatty():
        click.echo(err=True)
    if not answer:
        raise InputError("Nothing was forgotten, as no answer came. Add --yes to go on without asking.")
    if answer.strip().lower() not in (b"y", b"yes"):
        raise BacktrailError("Nothing was forgotten.")
    return True


def _undo(workspace: "Workspace", session_id: str | None, project: str | None, as_json: bool) -> None:
    from backtrail.features.upkeep.forget import undo_forget

    undone = undo_forget(workspace, session_id, project=project)
    _tell_remotes(workspace)
    if as_json:
        print_json(workspace.envelope(undone))
        return
    click.echo(f"Read {count(len(undone.restored), 'session')} again.")
    for missing in sorted(set(undone.lifted) - set(undone.restored)):
        click.echo(f"{missing} is not back: its transcript is gone, out of reach or excluded.")
