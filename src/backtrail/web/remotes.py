"""The JSON routes for other machines and hubs. Each gives what its command's `--json` prints."""

from msgspec import Struct
from starlette.responses import Response

from backtrail.features.sync import remotes
from backtrail.web.calls import Call


class Add(Struct, forbid_unknown_fields=True):
    name: str
    url: str
    program: str | None = None


class Remove(Struct, forbid_unknown_fields=True):
    name: str


class Sync(Struct, forbid_unknown_fields=True):
    name: str | None = None
    dry_run: bool = False


def index(call: Call) -> Response:
    return call.report(remotes.list_remotes(call.workspace))


def add(call: Call) -> Response:
    wanted = call.body(Add)
    return call.report(remotes.add_remote(call.workspace, wanted.name, wanted.url, program=wanted.program))


def remove(call: Call) -> Response:
    return call.report(remotes.remove_remote(call.workspace, call.body(Remove).name))


def sync(call: Call) -> Response:
    wanted = call.body(Sync)
    return call.report(remotes.sync(call.workspace, wanted.name, dry_run=wanted.dry_run))
