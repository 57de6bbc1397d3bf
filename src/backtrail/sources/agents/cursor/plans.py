"""A plan document: YAML front matter with the agent's todos, then Markdown."""

import re
from typing import Any, NamedTuple

from backtrail.base.regexes import regex
from backtrail.model import Todo
from backtrail.sources.base import Reading
from backtrail.sources.readers.files import read_plan_text
from backtrail.sources.readers.values import mapping, todos

_FRONT_MATTER = regex(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class PlanDocument(NamedTuple):
    body: str
    todos: list[Todo]


def read_plan(path: str, reading: Reading) -> PlanDocument:
    content = read_plan_text(path)
    if not (front := _FRONT_MATTER.match(content)):
        return PlanDocument(content.strip(), [])
    return PlanDocument(
        content[front.end() :].strip(), todos(_fields(front[1], reading).get("todos"), "content")
    )


def merge_todos(own: list[Todo], planned: list[Todo]) -> list[Todo]:
    """A plan may be carried out in another conversation, so what it has closed is closed."""
    merged = list(own)
    positions = {todo.text: position for position, todo in enumerate(own)}
    for todo in planned:
        if todo.text not in positions:
            merged.append(todo)
        elif not todo.is_open:
            merged[positions[todo.text]] = todo
    return merged


def _fields(front_matter: str, reading: Reading) -> dict[str, Any]:
    import yaml

    try:
        # This loader keeps every scalar as text, so that a todo such as "No" or "1.10" is not converted.
        return mapping(yaml.load(front_matter, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        reading.skip("of plan front matter that is not YAML")
        return {}
