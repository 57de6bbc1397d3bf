"""What `doctor` checks about schedules and excluded projects."""

import os
from collections.abc import Iterator

from backtrail.base.text.prose import count
from backtrail.core.sessions.lookup import is_excluded
from backtrail.core.workspace import Workspace
from backtrail.features.upkeep.schedule import Scheduler
from backtrail.features.upkeep.schedule.jobs import Scheduled
from backtrail.model import Check
from backtrail.store.sessions import every_session


def checks(workspace: Workspace) -> Iterator[Check]:
    jobs = Scheduler(workspace).status()
    yield from map(_job, jobs)
    if not jobs:
        yield Check("schedule", "ok", "Nothing is scheduled: history is saved whenever a command runs.")
    if workspace.excluded:
        yield from _exclusions(workspace)


def _job(job: Scheduled) -> Check:
    name = f"schedule: {job.name}"
    flag = (
        f"--at {job.when[-5:] if job.when[-1].isdigit() else '08:30'}"
        if job.name == "daily"
        else f"--{job.name}"
    )
    again = f"Run `backtrail schedule {flag}` again, or `backtrail schedule --uninstall`."
    if job.program is None:
        return Check(name, "fail", f"The job in {job.file} is incomplete or cannot be read.", again)
    if not (os.path.isfile(job.program) and os.access(job.program, os.X_OK)):
        return Check(name, "fail", f"The scheduled program {job.program} is gone.", again)
    if job.failed:
        return Check(name, "warn", "Its last run failed.", f"See {job.log}. {again}")
    if not job.loaded:
        return Check(name, "warn", f"{job.file} is there, but not loaded.", again)
    return Check(name, "ok", f"Runs {job.when}, and logs to {job.log}.")


def _exclusions(workspace: Workspace) -> Iterator[Check]:
    for typed in workspace.settings.exclude:
        if not (os.path.isabs(typed) or typed.startswith("~")):
            yield Check(
                "exclude",
                "warn",
                f"{typed!r} is not a full path, so it changes with the folder that you run backtrail in.",
                'Write it in full, such as "~/code/private".',
            )
    hidden = [
        row for row in every_session(workspace.store) if is_excluded(workspace, row.cwd, row.repository)
    ]
    if not hidden:
        yield Check(
            "exclude", "ok", f"Nothing is stored from {count(len(workspace.excluded), 'excluded folder')}."
        )
        return
    projects = ", ".join(sorted({row.project_path or "" for row in hidden}))
    yield Check(
        "exclude",
        "warn",
        f"{count(len(hidden), 'excluded session')} stay stored but hidden, as no transcript could restore "
        f"them: {projects}.",
        "`backtrail forget --project PATH` deletes them.",
    )
