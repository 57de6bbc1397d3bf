import click

from backtrail.base.text.prose import count
from backtrail.cli import options
from backtrail.cli.output import print_json


@click.command(
    "import",
    **options.examples(
        "backtrail import ~/Downloads/chatgpt-export.zip", "backtrail import conversations.json"
    ),
)
@click.argument("file", type=click.Path())
@options.json_option
@options.verbose_option
def command(file: str, as_json: bool) -> None:
    """Add the chats of a ChatGPT or Claude.ai export.

    FILE is the export's ZIP file, its folder, or its conversations.json.
    """
    from backtrail.features.chats.importing import import_chats

    with options.open_workspace() as workspace:
        imported = import_chats(workspace, file)
        if as_json:
            print_json(workspace.envelope(imported))
        else:
            click.echo(f"Read {count(imported.sessions, 'chat')}; {imported.changed} new or changed.")
