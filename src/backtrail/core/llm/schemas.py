"""JSON Schemas in the plain form that every server accepts."""

from typing import Any

from msgspec import json

from backtrail.core.llm.protocol import Message, Schema


def object_schema(**properties: Schema) -> Schema:
    """An object with all of these properties and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def with_schema(messages: tuple[Message, ...], schema: Schema | None) -> tuple[Message, ...]:
    """The prompt gives the schema too, since some servers take one and silently ignore it."""
    if schema is None:
        return messages
    rule = (
        f"Reply with one JSON value that fits this schema, and nothing else:\n{json.encode(schema).decode()}"
    )
    if messages[0].role == "system":
        return (Message("system", f"{messages[0].content}\n\n{rule}"), *messages[1:])
    return (Message("system", rule), *messages)


def strict_form(schema: Schema) -> Schema | None:
    """OpenAI enforces only an object whose objects are all closed and require every property."""

    def strict(node: Schema) -> Schema:
        form = {key: value for key, value in node.items() if key != "default"}
        if node.get("type") == "object":
            if "properties" not in node or node.get("additionalProperties"):
                raise ValueError("an object with any properties")
            form |= object_schema(**{name: strict(each) for name, each in node["properties"].items()})
        if isinstance(node.get("items"), dict):
            form["items"] = strict(node["items"])
        if "anyOf" in node:
            form["anyOf"] = [strict(choice) for choice in node["anyOf"]]
        return form

    try:
        return strict(schema) if schema.get("type") == "object" else None
    except ValueError:
        return None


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
