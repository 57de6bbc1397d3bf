"""Keeping each session's subject: the title that it gets with no model."""

import re

from backtrail.base.regexes import regex
from backtrail.base.text.prompts import PLAN_HANDOFF, command_subject, is_request
from backtrail.base.text.subjects import Course, choose_subject, outranks_agent_title
from backtrail.store.database import Store

_REQUESTS = 30
_REQUEST_LENGTH = 4000
_ARGUMENT = r"""[ =]*(?:"\$\(cat <<-? *['"]?\w+['"]?\s+([^\n]+)|"([^"$\n][^"\n]*)|'([^'\n]+))"""
_COMMIT_MESSAGE = regex(
    rf"""\bgit commit\b[^\n"']*? (?:(?:-\w*m|--message){_ARGUMENT}|-F *- *<<-? *['"]?\w+['"]?\n([^\n]+))"""
)
_PULL_REQUEST_TITLE = regex(rf"\b(?:gh pr|glab mr) create\b(?:[^\n]|\\\n)*? (?:--title|-t){_ARGUMENT}")


def course_of(store: Store, session: int) -> Course:
    [(plan, branch, named)] = store.rows(
        "SELECT plan, branch, agent_title FROM sessions WHERE pk = ?", (session,)
    )
    # From the commands, since many a commit prints nothing, and older stores hold only these.
    commands = [
        text
        for (text,) in store.rows(
            """SELECT text FROM turns WHERE session = ? AND kind = 'shell' AND status IS NOT 'failed'
                 AND NOT (refused OR superseded OR inherited)
                 AND (instr(text, 'git commit') OR instr(text, 'r create')) ORDER BY position""",
            (session,),
        )
    ]
    announced = store.rows(
        """SELECT subject FROM commits JOIN turns ON turns.session = ?1 AND turns.key = turn_key
           WHERE commits.session = ?1 AND NOT (superseded OR inherited) ORDER BY position""",
        (session,),
    )
    commits = [subject for (subject,) in announced] or _arguments(_COMMIT_MESSAGE, commands)
    titles = _arguments(_PULL_REQUEST_TITLE, commands)
    requests, recap = _first_requests(store, session), None if named else _last_recap(store, session)
    return Course(requests, plan, list(dict.fromkeys(commits)), titles, branch, named, recap)


def _last_recap(store: Store, session: int) -> str | None:
    recap: str | None = store.value(
        """SELECT text FROM turns WHERE session = ? AND tool = 'recap' AND kind IS NULL
             AND NOT (superseded OR inherited) ORDER BY position DESC LIMIT 1""",
        (session,),
    )
    return recap


def _first_requests(store: Store, session: int) -> list[str]:
    """What asked for work, a fork's own before its copied ones. With none, whatever was typed first.

    A session that opens with a plan was asked to carry it out.
    """
    found = store.rows(
        """SELECT role, iif(kind = 'plan', ?4, '') || substr(text, 1, ?1) FROM turns WHERE pk IN (
               SELECT pk FROM turns
               WHERE session = ?2 AND (role IN ('user', 'command') OR tool = 'task' AND kind IS NULL
                                       OR kind = 'plan' AND position = 0)
               ORDER BY superseded, inherited, position LIMIT ?3)
           ORDER BY superseded, inherited, position""",
        (_REQUEST_LENGTH, session, _REQUESTS, f"{PLAN_HANDOFF}\n\n"),
    )
    asked = [(role, text) for role, text in found if is_request(text)]
    worded = [text for role, text in asked if role != "command" or len(command_subject(text).split()) > 1]
    # A bare command, such as /review, names the work only if it began the session.
    began = [text for _, text in asked[:1] if text not in worded and (text.startswith("/") or not worded)]
    typed = [text for role, text in found if role != "command"] or [text for _, text in found]
    return began + worded or typed[:1]


def save_subject(store: Store, session: int, course: Course) -> None:
    subject = choose_subject(course) if outranks_agent_title(course) else None
    store.rows("UPDATE sessions SET subject = ? WHERE pk = ?", (subject and subject.title, session))


def _arguments(pattern: re.Pattern[str], commands: list[str]) -> list[str]:
    found = (groups for command in commands for groups in pattern.findall(command))
    return ["".join(groups).partition("\\n")[0].strip() for groups in found]
