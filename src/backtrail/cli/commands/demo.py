import click

from backtrail.cli import options
from backtrail.cli.output import print_json, style

# Nothing that points at the user's own history is passed on.
_TERMINAL_VARIABLES = (
    "PATH",
    "PYTHONPATH",
    "SYSTEMROOT",
    "TERM",
    "COLUMNS",
    "NO_COLOR",
    "LANG",
    "LC_ALL",
    "TZ",
)


@click.command("demo", **options.examples("backtrail demo"))
@click.option("--no-open", is_flag=True, help="Write the page without opening it.")
@options.json_option
@options.verbose_option
def command(no_open: bool, as_json: bool) -> None:
    """See a made-up history at work. Yours is not read."""
    import shlex
    import shutil
    import tempfile
    from pathlib import Path

    from backtrail.cli.browser import open_in_browser
    from backtrail.cli.recap_summary import print_summary
    from backtrail.features.demo.history import SHOWN_SESSION, write_demo
    from backtrail.features.memory.install.invocation import program
    from backtrail.features.recap.build import build_recap
    from backtrail.features.recap.page import write_page

    env = write_demo(Path(tempfile.mkdtemp(prefix="backtrail-demo-")))
    with options.open_workspace(env) as workspace:
        recap = build_recap(workspace)
        write_page(workspace, recap)
    if as_json:
        print_json(recap)
        return
    _run(env, "diff", SHOWN_SESSION[:8])
    _run(env, "log", "--since", "yesterday")
    _run(env, "usage", "--by", "project")
    click.echo(style("$ backtrail", reverse=True))
    print_summary(recap, opened=not no_open and open_in_browser(workspace.paths.page.as_uri()))
    settings = " ".join(f"{name}={shlex.quote(env[name])}" for name in ("HOME", "BACKTRAIL_HOME"))
    name = "backtrail" if shutil.which("backtrail") else shlex.join(program())
    click.echo(f"This history is made up. To try other commands on it:\n  {settings} {name} list")


def _run(env: dict[str, str], *words: str) -> None:
    """The real command, so that the demo prints just what it would."""
    import os
    import subprocess

    from backtrail.base import subprocesses

    kept = {name: os.environ[name] for name in _TERMINAL_VARIABLES if name in os.environ}
    click.echo(style(f"$ backtrail {' '.join(words)}", reverse=True))
    subprocess.run(
        subprocesses.python("-m", "backtrail", *words), env={**kept, **env, "PAGER": ""}, check=False
    )
    click.echo()
