"""What `done`, `snooze` and `list --set-aside` share."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from backtrail.base.clock import age, parse_moment
from backtrail.cli import options
from backtrail.cli.output import print_json, print_more, print_table, project_label, style

if TYPE_CHECKING:
    from backtrail.features.recap.set_aside import Mark, SetAsideList


def set_aside_command(name: str, summary: str, default_until: str | None, *examples: str) -> click.Command:
    def command(
        session_id: str | None, project: str | None, until: str | None, undo: bool, as_json: bool
    ) -> None:
        from backtrail.features.recap.set_aside import set_aside

        if bool(session_id) == bool(project):
            raise click.UsageError("Give either a session ID or --project NAME.")
        wake = parse_moment(until, ahead=True) if until else None
        with options.open_workspace() as workspace:
            typed = project or session_id or ""
            result = set_aside(
                workspace, typed, "session" if project is None else "project", until=wake, undo=undo
            )
        if as_json:
            print_json(result)
        else:
            click.echo(result.message)

    decorators: list[Callable[[Callable[..., None]], Callable[..., None]]] = [
        click.argument("session_id", metavar="[ID]", required=False),
        click.option(
            "--project",
            is_flag=False,
            flag_value="",
            metavar="[NAME]",
            help="A whole project: the named one, or the ID's.",
        ),
        click.option(
            "--until",
            default=default_until,
            show_default=True,
            metavar="WHEN",
            help="Bring it back at this date, or after this long (3d).",
        ),
        click.option("--undo", is_flag=True, help="Bring it back now."),
        options.json_option,
        options.verbose_option,
    ]
    for decorate in reversed(decorators):
        decorate(command)
    return click.command(name, help=summary, epilog=options.examples(*examples)["epilog"])(command)


def print_set_aside(held: "SetAsideList") -> None:
    if not held.total:
        click.echo("Nothing is set aside. `backtrail done ID` and `backtrail snooze ID` put sessions here.")
        return
    reasons = {full_id: _reason(mark) for mark in held.marks for full_id in mark.session_ids}
    print_table(
        [
            (style(each.short_id, dim=True), project_label(each), reasons[each.full_id], each.title)
            for each in held.sessions
        ]
    )
    print_more(len(held.sessions), held.total)
    click.echo("`backtrail done ID --undo` brings one back; add --project for its project.", err=True)


def _reason(mark: "Mark") -> str:
    words = ["project"] if mark.scope == "project" else []
    words += [mark.reason, age(mark.marked_at)] if mark.marked_at else [mark.reason]
    return " ".join(words) + (f", until {mark.until.astimezone():%a %d %b %H:%M}" if mark.until else "")
