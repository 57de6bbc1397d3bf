"""The `backtrail` command: finds subcommands lazily, and turns errors into messages and exit codes."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from keyword import iskeyword
from typing import NoReturn

import click

from backtrail.errors import BacktrailError

_ALIASES = {"live": "status", "analyze": "analyse"}
_GROUPS = {
    "Every day": ("recap", "status", "open", "resume", "search", "diff"),
    "Look back": ("list", "show", "log", "usage", "blame", "serve"),
    "Find something": ("ask", "fixes", "analyse"),
    "Take work elsewhere": ("handoff", "import", "remote", "sync"),
    "Tidy up": ("done", "snooze", "pin", "unpin", "pins", "rename", "retitle"),
    "Give agents memory": ("note", "context", "mcp", "install", "statusline"),
    "Set up and look after": (
        "demo",
        "index",
        "doctor",
        "sources",
        "schedule",
        "backup",
        "prune",
        "forget",
        "completion",
    ),
}
_INTERRUPTED = 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        folder = os.path.join(os.path.dirname(__file__), "commands")
        modules = [name[:-3] for name in os.listdir(folder) if name.endswith(".py") and name[0] != "_"]
        return sorted(name.removesuffix("_") for name in modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        if name not in self.list_commands(ctx):
            return None
        # A module cannot be called `import`.
        module = f"{name}_" if iskeyword(name) else name
        command: click.Command = import_module(f"backtrail.cli.commands.{module}").command
        if "_BACKTRAIL_COMPLETE" in os.environ:
            from backtrail.cli.completions import attach

            attach(command)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no command, or only options, the recap runs. Options may also come before a command."""
        leading = 0
        while args[leading : leading + 1] and args[leading] in ("-v", "--verbose", "--json"):
            leading += 1
        if args[leading:] and not args[leading].startswith("-"):
            args = [*args[leading:], *args[:leading]] if "--" not in args else args
        elif not ctx.resilient_parsing and not {"-h", "--help", "--version"} & set(args[:1]):
            args = ["recap", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            import difflib

            close = difflib.get_close_matches(args[0], self.list_commands(ctx), n=1)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would call `backtrail list | head` a failure
            _leave_closed_pipe()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _GROUPS.items():
            found = [(name, command) for name in names if (command := self.get_command(ctx, name))]
            if found:
                with formatter.section(heading):
                    formatter.write_dl(
                        [(f"{name:10}", command.get_short_help_str(64)) for name, command in found]
                    )


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nExamples:\n  backtrail\n  backtrail status --watch\n  backtrail resume last",
)
@click.version_option(package_name="backtrail", message="backtrail %(version)s")
def backtrail() -> None:
    """See which coding agent is waiting on you, and where you left off.

    With no command, it writes and opens the recap page.
    """


def main() -> NoReturn:
    # Imports and decoded records hold few cycles.
    gc.set_threshold(50_000)
    code: int | None = None

    def leave() -> None:
        """It runs last at exit. What would follow only frees memory, in a tenth of a search's time."""
        with suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
            sys.stderr.flush()
        if code is not None:
            os._exit(code)

    atexit.register(leave)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    sys.exit(code := run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Returns the exit code."""
    try:
        code = backtrail.main(arguments, prog_name="backtrail", standalone_mode=False)
        sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except BacktrailError as error:
        message, code = str(error), error.exit_code
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        message, code = error.format_message() + hint, error.exit_code
    except click.ClickException as error:
        message, code = error.format_message(), error.exit_code
    except (click.Abort, KeyboardInterrupt):
        message, code = "Interrupted. What was finished is kept.", _INTERRUPTED
    except BrokenPipeError:
        _leave_closed_pipe()
    except OSError as error:
        message, code = f"{error}. Check the path, its permissions and the free space.", 1
    _print_error(message, arguments)
    return int(code)


def _leave_closed_pipe() -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(0)


def _print_error(message: str, arguments: list[str]) -> None:
    from backtrail.base.scrub import repair
    from backtrail.cli.output import print_json

    if "--json" in arguments[: arguments.index("--") if "--" in arguments else None]:
        print_json({"error": repair(message)})
    else:
        click.echo(f"backtrail: {repair(message)}", err=True)
