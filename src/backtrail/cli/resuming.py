"""What `resume` does with its session: start it, or print or copy the command."""

from typing import TYPE_CHECKING

import click
from msgspec import Struct

from backtrail.cli.output import print_json, print_warning
from backtrail.model import Launch

if TYPE_CHECKING:
    from backtrail.core.workspace import Workspace
    from backtrail.features.resume.resume import ResumePlan


class Delivery(Struct, kw_only=True):
    only_print: bool
    copy: bool
    as_json: bool
    force: bool

    @property
    def starts(self) -> bool:
        return not (self.only_print or self.copy or self.as_json)

    def resume(self, workspace: "Workspace", plan: "ResumePlan") -> None:
        from backtrail.cli import launching

        if self.starts:
            launching.resume(workspace, plan, force=self.force)
        self.report(workspace, plan.launch, plan.warnings)

    def report(self, workspace: "Workspace", launch: Launch, warnings: list[str]) -> None:
        from backtrail.cli import launching

        if warnings:
            print_warning(" ".join(warnings))
        if self.copy:
            launching.copy(launch.command, "the command")
        if self.as_json:
            print_json(workspace.envelope(launch) | {"warnings": warnings})
        else:
            click.echo(launch.command)
