"""What `resume` does with its session: start it, or print or copy the command."""

from typing import TYPE_CHECKING

import click
from msgspec import Struct, structs

from backtrail.cli.output import print_json, print_warning
from backtrail.model import Launch

if TYPE_CHECKING:
    from backtrail.features.resume.resume import ResumePlan


class Delivery(Struct, kw_only=True):
    only_print: bool
    copy: bool
    as_json: bool
    force: bool

    @property
    def starts(self) -> bool:
        return not (self.only_print or self.copy or self.as_json)

    def resume(self, plan: "ResumePlan", *, complete: bool) -> None:
        from backtrail.cli import launching

        if self.starts:
            launching.resume(plan, force=self.force)
        self.report(plan.launch, plan.warnings, complete=complete)

    def report(self, launch: Launch, warnings: list[str], *, complete: bool) -> None:
        from backtrail.cli import launching

        if warnings:
            print_warning(" ".join(warnings))
        if self.copy:
            launching.copy(launch.command, "the command")
        if self.as_json:
            print_json(structs.asdict(launch) | {"warnings": warnings, "complete": complete})
        else:
            click.echo(launch.command)
