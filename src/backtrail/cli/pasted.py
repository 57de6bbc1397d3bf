"""Commands whose arguments are often pasted, and may begin with a dash."""

import re

import click

from backtrail.base.regexes import regex

# `-` is standard input and `--` ends the options. A mistyped long option stays an error.
_OPTION = regex(r"--?|-(?:[hvn]|v?n[0-9]+|vn)|--[a-z][a-z-]*(?:=.*)?", re.DOTALL)


class PastedWordsCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`-nginx` and `--- FAIL` are text. A space before them keeps click from reading `-n ginx`."""
        spaced = [f" {arg}" if arg.startswith("-") and not _OPTION.fullmatch(arg) else arg for arg in args]
        return super().parse_args(ctx, spaced)
