"""What a page and its JSON route both ask of the features."""

from typing import get_args

from msgspec import Struct, field

from backtrail.base.config import MAX_DAYS
from backtrail.core.live.signals import survey
from backtrail.core.live.status import read_running, stored_status
from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.client import Model
from backtrail.core.remotes.listing import load_remotes
from backtrail.core.sessions.filters import Filters, Kind, Within
from backtrail.features.browse.listing import list_sessions
from backtrail.features.recap.build import build_recap
from backtrail.features.recap.shapes import Group, Recap
from backtrail.features.recap.written import apply_written
from backtrail.features.search import blame as blames
from backtrail.features.search import engine
from backtrail.features.search.ask.answer import find_passages
from backtrail.features.search.ask.shapes import Answer
from backtrail.features.search.results import Mode, Results
from backtrail.features.sync import team
from backtrail.model import SessionList, Status
from backtrail.web.calls import Call

MAX_HITS = 1000


class Question(Struct, forbid_unknown_fields=True):
    question: str
    project: str | None = None
    branch: str | None = None
    sources: list[str] = field(default_factory=list)
    since: str | None = None
    until: str | None = None


def recap(call: Call) -> Recap:
    """With a model's words where they are stored already. It never waits for one."""
    given = call.given
    built = build_recap(
        call.workspace,
        days=given.number("days", most=MAX_DAYS),
        limit=given.number("limit"),
        sources=given.texts("source"),
        group=given.choice("group", get_args(Group)) or "project",
    )
    if call.services.options.summarizer != "none":
        apply_written(call.workspace, built)
    return built


def status(call: Call) -> Status:
    """The live watcher keeps asking the other machines, so this waits for none of them."""
    read_running(call.workspace, survey(call.workspace), wait=0)
    return stored_status(call.workspace)


def has_hub(call: Call) -> bool:
    return any(remote.is_hub for remote in load_remotes(call.workspace.paths))


def sessions(call: Call, limit: int | None) -> SessionList:
    given = call.given
    wanted = given.filters(pinned=given.switch("pinned"))
    call.gather(lambda own: team.for_listing(own, wanted))
    return list_sessions(call.workspace, wanted, limit=given.number("limit") or limit, offset=given.offset())


def search(call: Call, query: str, limit: int) -> Results:
    given = call.given
    mode: Mode = given.choice("mode", get_args(Mode)) or "auto"
    wanted = given.filters(
        kind=given.choice("kind", get_args(Kind)), within=given.choice("in", get_args(Within))
    )
    call.gather(lambda own: team.for_search(own, query, wanted))
    return engine.search(
        call.workspace,
        query,
        wanted,
        limit=given.number("limit", most=MAX_HITS) or limit,
        offset=given.offset(),
        mode=mode if call.services.options.embed and not call.is_team else "keyword",
    )


def blame(call: Call, target: str, limit: int) -> blames.Blame:
    given, wanted = call.given, call.given.filters()
    call.gather(lambda own: team.for_blame(own, target, wanted))
    return blames.blame(
        call.workspace, target, wanted, limit=given.number("limit") or limit, offset=given.offset()
    )


def passages(call: Call, asked: Question) -> Answer:
    filters = Filters.parse(
        project=asked.project,
        source=asked.sources,
        branch=asked.branch,
        since=asked.since or None,
        until=asked.until or None,
    )
    mode: Mode = "auto" if call.services.options.embed else "keyword"
    return find_passages(call.workspace, asked.question, filters, mode=mode)


def model(call: Call) -> Model | None:
    return choose_model(call.workspace, call.services.options.summarizer, call.services.options.model)
