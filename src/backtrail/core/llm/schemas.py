"""JSON Schemas in the plain form that every server accepts."""

from typing import Any

from msgspec import json

from backtrail.core.llm.protocol import Schema


def object_schema(**properties: Schema) -> Schema:
    """An object with all of these properties and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def schema_of(shape: Any) -> Schema:
    """The schema of a type that does not contain itself, with no references and no extra properties."""
    schema = json.schema(shape)
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("$ref"), str):
            return inline(definitions[node["$ref"].rpartition("/")[2]])
        closed = {"additionalProperties": False} if node.get("type") == "object" else {}
        return closed | {key: inline(value) for key, value in node.items()}

    plain: Schema = inline(schema)
    return plain
