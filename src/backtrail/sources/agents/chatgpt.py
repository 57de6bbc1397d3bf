"""ChatGPT's data export."""

from collections.abc import Iterator

from backtrail.base.regexes import regex
from backtrail.sources.events import (
    Aside,
    Event,
    Facts,
    Prompt,
    Reply,
    Title,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from backtrail.sources.exported import ExportedChats, Json, Node
from backtrail.sources.readers.values import mapping, mappings, moment, nested, text

_CITATION = regex("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue20f]")


class ChatGpt(ExportedChats):
    name = "chatgpt"
    label = "ChatGPT"
    telltale = "mapping"
    address = "https://chatgpt.com/c/"

    def identify(self, chat: Json) -> tuple[str, float | None]:
        return text(chat.get("conversation_id")) or text(chat.get("id")), moment(chat.get("update_time"))

    def facts(self, chat: Json) -> Iterator[Event]:
        model = text(chat.get("default_model_slug"))
        yield Facts(
            created_at=moment(chat.get("create_time")),
            archived=chat.get("is_archived") is True,
            metadata={"model": model} if model else {},
        )
        yield Title(text(chat.get("title")))

    def tree(self, chat: Json) -> tuple[dict[str, Node], str | None]:
        nodes = {}
        for key, value in mapping(chat.get("mapping")).items():
            node = mapping(value)
            message = mapping(node.get("message"))
            nodes[key] = Node(text(node.get("parent")), moment(message.get("create_time")) or 0, message)
        return nodes, text(chat.get("current_node"))

    def message_events(self, key: str, node: Node) -> Iterator[Event]:
        message, at = node.message, node.at or None
        if nested(message, "metadata.is_visually_hidden_from_conversation"):
            return
        role, content = nested(message, "author.role"), mapping(message.get("content"))
        said, recipient = _words(content), text(message.get("recipient")) or "all"
        if role == "user":
            yield Prompt(said, at, key)
            names = [text(each.get("name")) for each in mappings(nested(message, "metadata.attachments"))]
            yield Aside("attachment", ", ".join(filter(None, names)), at, f"{key}/attachments")
        elif role == "assistant" and recipient != "all":
            yield ToolCall(key, recipient, "shell" if recipient == "python" else "other", said, at)
        elif role == "assistant":
            yield Reply(said, at, key)
            if message.get("status") == "finished_partial_completion":
                yield TurnEnded("interrupted", at=at)
        elif role == "tool":
            # A tool's answer hangs from its call.
            yield ToolResult(node.parent or "", content.get("content_type") != "system_error", said, at)


def _words(content: Json) -> str:
    """Empty for reasoning, custom instructions, memory and fetched pages."""
    kind, parts = content.get("content_type"), content.get("parts")
    if kind in ("code", "execution_output", "system_error"):
        return text(content.get("text"))
    if kind not in ("text", "multimodal_text") or not isinstance(parts, list):
        return ""
    pieces = (text(part) or text(mapping(part).get("text")) for part in parts)
    return _CITATION.sub("", "\n".join(filter(None, pieces)))
