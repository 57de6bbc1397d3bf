import click

from backtrail.cli import options
from backtrail.cli.output import print_json, print_warning
from backtrail.model import DEFAULT_BRIEF_TOKENS


@click.command(
    "handoff",
    **options.examples(
        "backtrail handoff 3f2a91c4 --to codex", "backtrail handoff 3f2a91c4 --budget 1000 > brief.md"
    ),
)
@click.argument("session_id", metavar="ID")
@click.option("--to", metavar="SOURCE", help="Start this agent in the project, with the brief.")
@click.option(
    "--budget", type=options.COUNT, metavar="TOKENS", help="The brief's greatest length.  [default: 3000]"
)
@click.option(
    "--print", "only_print", is_flag=True, help="With --to, print the command instead of running it."
)
@click.option("--copy", is_flag=True, help="Copy the brief instead of printing it or starting the agent.")
@options.in_option
@options.team_option
@options.json_option
@options.verbose_option
def command(
    session_id: str,
    to: str | None,
    budget: int | None,
    only_print: bool,
    copy: bool,
    folder: str | None,
    team: bool,
    as_json: bool,
) -> None:
    """Write a brief from which another agent can carry on."""
    if folder and not to:
        raise click.UsageError("--in says where the next agent starts. Name that agent with --to.")
    from backtrail.cli import launching
    from backtrail.features.resume.handoff import write_handoff

    with options.open_workspace() as workspace:
        if team:
            from backtrail.features.sync.team import for_session

            workspace = for_session(workspace, session_id)
        handoff = write_handoff(
            workspace, session_id, to=to, budget=budget or DEFAULT_BRIEF_TOKENS, folder=folder
        )
    session = handoff.session
    if handoff.moved:
        print_warning(handoff.moved)
    if handoff.launch and not (only_print or copy or as_json):
        launch = handoff.checked()
        if session.live and session.live.state in ("working", "waiting"):
            print_warning(
                f"{session.agent} is still {session.live.state} in that session. "
                "Stop it, or both may edit the same files."
            )
        launching.carry_on(workspace, session, launch)
    for problem in handoff.problems:
        print_warning(problem)
    if copy:
        launching.copy(handoff.brief, f"the brief (about {handoff.tokens} tokens)")
    if as_json:
        print_json(workspace.envelope(handoff))
    elif handoff.launch and only_print:
        click.echo(handoff.launch.command)
    elif not copy:
        click.echo(handoff.brief.encode(), nl=False)
