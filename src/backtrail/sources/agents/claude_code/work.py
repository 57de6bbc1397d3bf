"""What Claude Code records of the work itself: edits, commits, pull requests, tokens and limits."""

from collections.abc import Iterator
from typing import Any

from backtrail.base.regexes import regex
from backtrail.sources.events import Committed, Event, FileChanged, LimitSeen, PullRequestOpened, TokensUsed
from backtrail.sources.readers.values import integer, mapping, mappings, moment, text

Json = dict[str, Any]

_WINDOW_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}
_LEADING_TABS = regex(r"^\t+")
_LEADING_PAIRS = regex(r"^(?:  )+")
_ALWAYS_TABBED = (".go", "go.mod", "Makefile", ".mk")


def intended_changes(call_id: str, path: str, arguments: Json) -> tuple[FileChanged, ...]:
    """From the call alone, since a subagent's results come without their details."""
    if "content" in arguments:
        return (FileChanged(call_id, path, after=text(arguments["content"])),)
    if "new_source" in arguments:
        return (FileChanged(call_id, path, before="", after=text(arguments["new_source"])),)
    return tuple(
        FileChanged(call_id, path, before=text(edit.get("old_string")), after=text(edit.get("new_string")))
        for edit in mappings(arguments.get("edits")) or [arguments]
    )


def edit_events(call_id: str, details: Json) -> Iterator[FileChanged]:
    if notebook := text(details.get("notebook_path")):
        written = "" if details.get("edit_mode") == "delete" else text(details.get("new_source"))
        yield FileChanged(call_id, notebook, before=text(details.get("old_source")), after=written)
        return
    if not (path := text(details.get("filePath"))):
        return
    before = details.get("originalFile", details.get("originalFileContents"))
    replacements = _replacements(details)
    after = text(details["content"]) if "content" in details else _replaced(before, replacements)
    if details.get("type") == "create":
        yield FileChanged(call_id, path, after=after)
    elif isinstance(before, str) and after is not None:
        yield FileChanged(call_id, path, before=before, after=after)
    elif hunks := mappings(details.get("structuredPatch")):
        exact = [after or "", *(side for old, new, _ in replacements for side in (old, new))]
        yield FileChanged(call_id, path, patch=_with_tabs(_patch(hunks), path, exact))


def shell_events(call_id: str, details: Json) -> Iterator[Event]:
    for file in mappings(mapping(details.get("bashEditDiff")).get("files")):
        yield FileChanged(call_id, text(file.get("filePath")), patch=_patch(mappings(file.get("hunks"))))
    operation = mapping(details.get("gitOperation"))
    if commit := text(mapping(operation.get("commit")).get("sha")):
        yield Committed(call_id, commit)
    if (pull_request := mapping(operation.get("pr"))).get("action") == "created":
        yield PullRequestOpened(text(pull_request.get("url")), call_id)


def tokens_used(message: Json, row_id: str | None, at: float | None) -> Iterator[TokensUsed]:
    """Every row of a reply repeats its usage, and the last has the whole of it."""
    usage = mapping(message.get("usage"))
    if usage and (key := text(message.get("id")) or row_id):
        yield TokensUsed(
            key=key,
            model=text(message.get("model")),
            at=at,
            input=integer(usage.get("input_tokens")) or 0,
            output=integer(usage.get("output_tokens")) or 0,
            cache_read=integer(usage.get("cache_read_input_tokens")) or 0,
            cache_write=integer(usage.get("cache_creation_input_tokens")) or 0,
            long_cache_write=integer(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
            or 0,
        )


def limit_reached(quota: Json, at: float | None) -> Iterator[LimitSeen]:
    """A transcript records a limit only once it is hit."""
    minutes = _WINDOW_MINUTES.get(text(quota.get("rateLimitType")))
    if minutes and at and quota.get("status") == "rejected":
        yield LimitSeen(
            window_minutes=minutes, used_percent=100, at=at, resets_at=moment(quota.get("resetsAt"))
        )


def _replacements(details: Json) -> list[tuple[str, str, bool]]:
    """The old text, the new text, and whether every occurrence changed."""
    if "oldString" in details:
        return [(text(details["oldString"]), text(details.get("newString")), bool(details.get("replaceAll")))]
    return [
        (text(edit.get("old_string")), text(edit.get("new_string")), bool(edit.get("replace_all")))
        for edit in mappings(details.get("edits"))
    ]


def _replaced(content: Any, replacements: list[tuple[str, str, bool]]) -> str | None:
    if not isinstance(content, str) or not replacements:
        return None
    for old, new, everywhere in replacements:
        if old not in content:
            return None
        # Deleting a text takes its line break with it.
        if old and not new and not old.endswith("\n") and f"{old}\n" in content:
            old += "\n"
        content = content.replace(old, new, -1 if everywhere and old else 1)
    return str(content)


def _patch(hunks: list[Json]) -> str:
    lines = []
    for hunk in hunks:
        old, new = (
            f"{integer(hunk.get(f'{side}Start')) or 0},{integer(hunk.get(f'{side}Lines')) or 0}"
            for side in ("old", "new")
        )
        lines += [f"@@ -{old} +{new} @@", *map(text, hunk.get("lines") or ())]
    return "\n".join(lines)


def _with_tabs(patch: str, path: str, exact: list[str]) -> str:
    """The client's patch has two spaces for each leading tab. The `exact` texts show which lines had tabs."""
    lines = [line for part in exact for line in part.split("\n")]
    if not path.endswith(_ALWAYS_TABBED) and not any(line.startswith("\t") for line in lines):
        return patch
    known = {_LEADING_TABS.sub(lambda tabs: "  " * len(tabs[0]), line): line for line in lines}

    def restored(line: str) -> str:
        return known.get(line) or _LEADING_PAIRS.sub(lambda spaces: "\t" * (len(spaces[0]) // 2), line)

    return "\n".join(line[:1] + restored(line[1:]) for line in patch.split("\n"))
