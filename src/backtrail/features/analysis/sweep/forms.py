"""JSON Schemas with bounds on everything, since a small model that is free to go on often does."""

from backtrail.core.llm.protocol import Schema


def text(longest: int) -> Schema:
    return {"type": "string", "maxLength": longest}


def choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def listing(item: Schema, most: int, least: int = 0) -> Schema:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


def record(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


QUOTE = text(240)
