"""The steps in a plan document, and the files that each one names."""

import re
from typing import NamedTuple

from backtrail.base.regexes import regex

MAX_STEPS = 100

_HEADING = regex(r" {0,3}(#{1,6}) +(.*)|\*\*([^*]{1,200})\*\*:?\s*$")
_STEP_SECTION = regex(
    r"(?i)(?:\d+[.)]\s*)?\W*(?:(?:suggested|recommended|proposed|immediate) )?"
    r"(?:build order|next steps?|phase \d+|implementation (?:order|steps)|steps(?=\W*$))\b"
)
_TITLE = regex(r"^# +(.+)", re.MULTILINE)
_PLAN_LABEL = regex(r"(?i)^(?:implementation )?plan *[:—–-] *| *[:—–-]? +(?:implementation )?plan$")
_ITEM = regex(r"( *)(?:[-*+]|\d{1,3}[.)]) +(?:\[[ xX]\] +)?(.*)")
_NUMBERED_HEADING = regex(r"(?i)(?:step )?\d+(?:\.\d+)*[.):]? +")
_FENCE = regex(r" *(?:```|~~~)")
_PIECE = regex(r"`([^`\n]+)`|\]\(([^)\s]+)\)|([^\s`,;()\[\]\"'*]+)")
_PATH = regex(r"(?:[A-Za-z]:\\|~?/)?(?:[\w.@+\[\]()-]+[/\\])*[\w.@+\[\]-]*")
_LINE_SUFFIX = regex(r"(?::\d+(?:[-:]\d+)?|#L\d+.*|::\w+)$")
_EXTENSION_LIST = """
    astro bash c cc cfg clj cmake conf cpp cs css csv cjs dart el ex exs go gql gradle graphql h hpp hs html
    ini ipynb java js json jsonc jsx kt less lock lua md mdx mjs php plist prisma proto ps1 py pyi rb rs rst
    sass scala scss sh sql svelte svg swift tf toml ts tsx txt vue xml yaml yml zig zsh
"""
_EXTENSIONS = frozenset(_EXTENSION_LIST.split())
_BARE_NAMES = regex(
    r"(?:Docker|Make|Gem|Proc|Just|Rake|Jenkins)file|\.(?:env(?:\.\w+)?|\w+ignore|\w+rc)|go\.mod"
)
_LIBRARIES = regex(r"(?i)(?:node|next|nuxt|vue|react|express|three|d3|chart|nest|alpine|ember|moment)\.js")
_CREATES = regex(r"(?i)\b(?:create|scaffold|generate|new (?:file|module))\b|\(new\)")
_ADDS = regex(r"(?i)\W*(?:add|write|implement|build|define|introduce|set up)\b")
_CHANGES = regex(
    r"(?i)\b(?:update|modify|change|edit|extend|refactor|fix|replace|wire|register|rename|remove|rewrite|patch"
    r"|adjust|bump|migrate|hook|integrate|switch|convert|call|use|delete|drop)\b"
)
_ADDS_TO = regex(r"(?i)\b(?:to|into) +(?:the +)?[`*]*$")
_DELETES = regex(r"(?i)\b(?:delete|remove|drop|rename|move) +(?:the +)?(?:old +)?(?:file +)?[`*]*$")
_MENTIONS = regex(r"(?i)\b(?:like|see|as in|similar to|based on|following|mirroring|e\.g\.) +[`*]*$")


class NamedFile(NamedTuple):
    """`need` is what shows the step done: the file `exists`, was `changed`, or is `gone`."""

    path: str
    need: str


class Step(NamedTuple):
    text: str
    files: list[NamedFile]


def plan_heading(plan: str) -> str | None:
    """The plan's title, if it has one that says more than "Plan"."""
    title = _TITLE.search(plan[:500].partition("```")[0])
    heading = _PLAN_LABEL.sub("", title[1].replace("**", "").strip()) if title else ""
    return heading if len(heading.split()) > 1 and not _STEP_SECTION.fullmatch(heading) else None


def parse_steps(plan: str) -> list[Step]:
    """List items under Steps, Build order and Phase N. A design with no such section has no steps."""
    steps: list[list[str]] = []
    section_level: int | None = None
    indent: int | None = None
    heading_step: list[str] | None = None
    in_code = False
    for line in plan.expandtabs(4).split("\n"):
        line = line[:2000]
        if _FENCE.match(line):
            in_code = not in_code
        elif in_code or not line.strip():
            continue
        elif heading := _HEADING.match(line):
            level, title = len(heading[1] or "#" * 7), (heading[2] or heading[3]).strip(" #*")
            is_inside = section_level is not None and level > section_level
            if not is_inside:
                section_level = level if _STEP_SECTION.match(title) else None
            indent, heading_step = None, None
            if section_level is not None and (_NUMBERED_HEADING.match(title) if is_inside else False):
                steps.append(heading_step := [_NUMBERED_HEADING.sub("", title, count=1)])
            elif section_level is not None and re.match(r"(?i)\W*phase \d+\W+\w", title):
                steps.append(heading_step := [title])
        elif section_level is not None:
            item = _ITEM.match(line)
            is_phase = heading_step is not None and heading_step[0].lower().lstrip("*_ ").startswith("phase")
            if item and (heading_step is None or is_phase) and (indent is None or len(item[1]) <= indent):
                if is_phase:  # its items are the steps; a phase is one itself only when it has none
                    steps.pop()
                indent, heading_step = len(item[1]), None
                steps.append([item[2]])
            elif heading_step is not None or (indent is not None and line.startswith(" ")):
                steps[-1].append(item[2] if item else line.strip())
    return [
        Step(lines[0].replace("**", "").strip(), _named_files(lines))
        for lines in steps[:MAX_STEPS]
        if lines[0].strip()
    ]


def _named_files(lines: list[str]) -> list[NamedFile]:
    found: dict[str, NamedFile] = {}
    for line in lines:
        for piece in _PIECE.finditer(line):
            path = _LINE_SUFFIX.sub("", (piece[1] or piece[2] or piece[3]).rstrip(".:!?"))
            before = line[: piece.start()]
            if _is_file_name(path) and not _MENTIONS.search(before):
                found.setdefault(path, NamedFile(path, _need(before, line, lines[0])))
    return list(found.values())


def _is_file_name(text: str) -> bool:
    if not _PATH.fullmatch(text) or _LIBRARIES.fullmatch(text):
        return False
    name = re.split(r"[/\\]", text)[-1]
    stem, _, extension = name.rpartition(".")
    return bool(stem and extension in _EXTENSIONS) or _BARE_NAMES.fullmatch(name) is not None


def _need(before: str, line: str, first_line: str) -> str:
    """The verb nearest before the file's name decides."""
    if _DELETES.search(before):
        return "gone"
    for words in (before, line, first_line):
        changes = [match.start() for match in _CHANGES.finditer(words)]
        creates = [match.start() for match in _CREATES.finditer(words)]
        if changes or creates:
            return "changed" if max(changes, default=-1) > max(creates, default=-1) else "exists"
        if _ADDS.match(words):
            return "changed" if _ADDS_TO.search(before) else "exists"
    return "changed"
