"""Claude.ai's data export."""

from collections.abc import Iterator

from backtrail.sources.events import Aside, Event, Facts, Prompt, Reply, Title, ToolCall, ToolResult
from backtrail.sources.exported import ExportedChats, Json, Node
from backtrail.sources.readers.values import block_text, mapping, mappings, moment, text, tool_target

_PLACEHOLDER = "This block is not supported on your current device yet."


class ClaudeAi(ExportedChats):
    name = "claude-ai"
    label = "Claude.ai"
    telltale = "chat_messages"
    address = "https://claude.ai/chat/"

    def identify(self, chat: Json) -> tuple[str, float | None]:
        return text(chat.get("uuid")), moment(chat.get("updated_at"))

    def facts(self, chat: Json) -> Iterator[Event]:
        yield Facts(created_at=moment(chat.get("created_at")))
        yield Title(text(chat.get("name")))

    def tree(self, chat: Json) -> tuple[dict[str, Node], str | None]:
        nodes, previous = {}, None
        for place, message in enumerate(mappings(chat.get("chat_messages"))):
            key = text(message.get("uuid")) or f"{text(chat.get('uuid'))}/{place}"
            # Older exports name no parents, and are one chain.
            parent = text(message.get("parent_message_uuid")) or previous
            nodes[key] = Node(parent, moment(message.get("created_at")) or 0, message)
            previous = key
        return nodes, None

    def message_events(self, key: str, node: Node) -> Iterator[Event]:
        message, at = node.message, node.at or None
        blocks = mappings(message.get("content"))
        if not any(
            text(block.get("text")) or block.get("type") in ("tool_use", "thinking") for block in blocks
        ):
            flat = (
                text(message.get("text")).replace(f"```\n{_PLACEHOLDER}\n```", "").replace(_PLACEHOLDER, "")
            )
            blocks = [{"type": "text", "text": flat}]
        if message.get("sender") == "human":
            yield Prompt("\n\n".join(filter(None, (text(block.get("text")) for block in blocks))), at, key)
            for place, upload in enumerate(mappings(message.get("attachments"))):
                content = f"{text(upload.get('file_name'))}\n{text(upload.get('extracted_content'))}"
                yield Aside("attachment", content, at, f"{key}/attachment/{place}")
        elif message.get("sender") == "assistant":
            yield from _assistant(key, blocks, at)


def _assistant(key: str, blocks: list[Json], at: float | None) -> Iterator[Event]:
    call = ""
    for place, block in enumerate(blocks):
        kind, block_key = block.get("type"), f"{key}/{place}"
        if kind == "text":
            yield Reply(text(block.get("text")), at, block_key)
        elif kind == "tool_use":
            call, arguments = block_key, mapping(block.get("input"))
            name, artifact = text(block.get("name")), text(arguments.get("content"))
            yield ToolCall(call, name, text=text(arguments.get("title")) or tool_target(arguments), at=at)
            if name == "artifacts":
                yield Aside("artifact", artifact, at, f"{block_key}/content")
        elif kind == "tool_result":
            yield ToolResult(call, block.get("is_error") is not True, block_text(block.get("content")), at)
