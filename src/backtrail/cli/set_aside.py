"""What `done` and `snooze` share."""

from collections.abc import Callable

import click

from backtrail.base.clock import parse_moment
from backtrail.cli import options
from backtrail.cli.output import print_json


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
        elif undo:
            click.echo(
                f"“{result.name}” {'is back on the recap' if result.changed else 'was not set aside'}."
            )
        else:
            when = f"{result.until.astimezone():%a %d %b %H:%M} or until " if result.until else ""
            click.echo(f"“{result.name}” is off the recap until {when}it has new activity or waits on you.")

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
