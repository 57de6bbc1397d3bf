"""What `done` and `snooze` share."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from backtrail.base.clock import parse_moment
from backtrail.cli import options
from backtrail.cli.output import print_json
from backtrail.errors import NotFound

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.store.sessions import SessionRow


def set_aside_command(name: str, summary: str, default_until: str | None, *examples: str) -> click.Command:
    def command(
        session_id: str | None, project: str | None, until: str | None, undo: bool, as_json: bool
    ) -> None:
        from backtrail.core.sessions.lookup import find_session
        from backtrail.features.recap.set_aside import set_aside

        if bool(session_id) == bool(project):
            raise click.UsageError("Give either a session ID or --project NAME.")
        wake = parse_moment(until, ahead=True) if until else None
        with options.open_workspace() as workspace:
            workspace.refresh()
            if project is None:
                result = set_aside(
                    workspace, "session", [find_session(workspace, session_id or "")], until=wake, undo=undo
                )
            else:
                rows = _project_sessions(workspace, project or session_id or "")
                result = set_aside(workspace, "project", rows, until=wake, undo=undo)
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


def _project_sessions(workspace: "Workspace", typed: str) -> list["SessionRow"]:
    """By the project's name or path, or by the id of one of its sessions."""
    from backtrail.core.sessions.lookup import find_project, find_session

    try:
        return find_project(workspace, typed)
    except NotFound as no_project:
        try:
            row = find_session(workspace, typed)
        except NotFound:
            raise no_project from None
    return find_project(workspace, row.project_path) if row.project_path else [row]
