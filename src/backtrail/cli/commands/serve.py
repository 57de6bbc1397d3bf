import os
import sys

import click

from backtrail.cli import options
from backtrail.cli.model_options import model_options, no_llm_given
from backtrail.cli.output import print_json


@click.command(
    "serve",
    **options.examples("backtrail serve", "backtrail serve --no-open --notify", "backtrail serve --url"),
)
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="0 takes any free port.  [default: 7788]"
)
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
@click.option("--url", "only_url", is_flag=True, help="Print the link that lets a browser in, and exit.")
@click.option("--notify", is_flag=True, help="Raise desktop notifications, even with no tab open.")
@model_options
@options.json_option
@options.verbose_option
def command(
    port: int | None,
    no_open: bool,
    only_url: bool,
    notify: bool,
    summarizer: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Run the web app: recap, live status, search and transcripts."""
    from backtrail.base.paths import find_paths
    from backtrail.cli.browser import has_display, open_in_browser
    from backtrail.web import access

    paths = find_paths(os.environ)
    if only_url:
        if port == 0:
            raise click.UsageError("--url needs the server's real port. Leave --port out to find it.")
        link = access.link(paths, port or next(iter(access.own_ports(paths)), access.DEFAULT_PORT))
        if as_json:
            print_json({"url": link})
        else:
            click.echo(link)
        return

    from backtrail.cli.served.server import answering_commands
    from backtrail.web.server import AlreadyServing, serve
    from backtrail.web.services import Options

    def open_at(port: int) -> bool:
        is_wanted = not (no_open or as_json) and has_display()
        return is_wanted and open_in_browser(access.write_launcher(paths, port).as_uri())

    def announce(port: int) -> None:
        if as_json:
            print_json({"address": access.address(port), "port": port})
        else:
            # Anything but a terminal may be a log.
            way_in = access.link(paths, port) if sys.stdout.isatty() else "see `backtrail serve --url`"
            click.echo(
                f"Serving at {access.address(port)} until Ctrl-C.\nThe link that lets you in: {way_in}"
            )
        open_at(port)

    port = access.DEFAULT_PORT if port is None else port
    chosen = Options(notify=notify, embed=not no_llm_given(), summarizer=summarizer, model=model)
    try:
        with answering_commands():
            serve(os.environ, port, chosen, announce)
    except AlreadyServing:
        if not open_at(port):
            raise
        click.echo(f"backtrail is already serving at {access.address(port)}, so that one was opened.")
