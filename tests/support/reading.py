"""Reading sessions through the Python API, which is quicker than starting the command each time."""

from backtrail import Backtrail


def read(session, **options):
    with Backtrail() as trail:
        return trail.session(getattr(session, "id", session), **options)


def listed(**options):
    with Backtrail() as trail:
        return [session.id for session in trail.sessions(**options)]


def found(query):
    with Backtrail() as trail:
        return [hit.id for hit in trail.search(query, mode="keyword")]


def changes(session):
    with Backtrail() as trail:
        return trail.diff(session.id)


def warnings():
    with Backtrail() as trail:
        return trail.refresh().warnings


def said(shown, role="user"):
    return [turn.text for turn in shown.turns if turn.role == role]


def refused(shown):
    return [turn.text for turn in shown.turns if turn.refused]
