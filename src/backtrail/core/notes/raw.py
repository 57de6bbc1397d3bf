"""Imported conversations: kept byte for byte, with a checksum, and never indexed."""

import json
import os
from datetime import datetime
from hashlib import file_digest, sha256
from pathlib import Path

from msgspec import Struct

from backtrail.base.text.decoding import decode_utf8
from backtrail.core.notes.durable import draft_in, flush_folder, write_flushed
from backtrail.core.notes.folder import RAW_FOLDER, notes_root
from backtrail.core.notes.limits import MAX_IMPORT_BYTES, check_fields, encode_content
from backtrail.core.workspace import Workspace

_TRANSCRIPT, _METADATA = "conversation.txt", "metadata.json"
_NEXT_ACTION = (
    "The raw conversation is stored, but search cannot see it until you write notes from it. Do not import "
    "it again. First write one broad note tagged session-handoff: the goal, the outcome, the reasons and "
    "what is still open. Then search the notes, and add a focused note only for a lasting decision, "
    "preference or idea that no note holds yet. Check that nothing important is left out, and that a search "
    "finds what you wrote. End every one of these notes with this source block:"
)


class ImportedConversation(Struct, kw_only=True):
    status: str = "raw_saved"
    agent_processing_required: bool = True
    conversation_id: str
    transcript_path: str
    metadata_path: str
    source_block_for_notes: str
    next_action: str


def import_conversation(
    workspace: Workspace, content: str, *, original_date: str | None = None, title: str | None = None
) -> ImportedConversation:
    """Both files appear at once, or neither does."""
    conversations = conversations_folder(notes_root(workspace.paths.home))
    encoded = encode_content(content, "conversation", MAX_IMPORT_BYTES)
    check_fields(title=title, original_date=original_date)
    now = datetime.now().replace(microsecond=0)  # noqa: DTZ005 (the format has local times, with no offset)
    conversation_id = f"conv-{now:%Y%m%dT%H%M%S}-{os.urandom(4).hex()}"
    metadata = {
        "conversation_id": conversation_id,
        "imported_at": now.isoformat(),
        "original_date": original_date,
        "title": title,
        "character_count": len(content),
        "sha256": sha256(encoded).hexdigest(),
    }
    folder = conversations / conversation_id
    with draft_in(conversations) as draft:
        draft.mkdir(mode=0o700)
        write_flushed(draft / _TRANSCRIPT, encoded)
        write_flushed(draft / _METADATA, f"{json.dumps(metadata, indent=2, ensure_ascii=False)}\n".encode())
        flush_folder(draft)
        draft.rename(folder)
        flush_folder(conversations)
    dated = f"Original conversation date: {original_date}\n" if (original_date or "").strip() else ""
    source_block = f"{dated}Source conversation: {conversation_id}"
    return ImportedConversation(
        conversation_id=conversation_id,
        transcript_path=str(folder / _TRANSCRIPT),
        metadata_path=str(folder / _METADATA),
        source_block_for_notes=source_block,
        next_action=f"{_NEXT_ACTION}\n{source_block}",
    )


def conversations_folder(root: Path) -> Path:
    return root / RAW_FOLDER / "conversations"


def find_damage(folder: Path) -> str | None:
    """What is wrong with one imported conversation, if anything."""
    for name in (_METADATA, _TRANSCRIPT):
        if not os.path.isfile(folder / name):
            return f"{name} is missing"
    try:
        recorded = json.loads(decode_utf8((folder / _METADATA).read_bytes()))["sha256"]
        with (folder / _TRANSCRIPT).open("rb") as file:
            actual = file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return f"it cannot be read: {error.strerror}"
    except (ValueError, KeyError, TypeError, RecursionError):
        return f"{_METADATA} has no checksum"
    return None if actual == recorded else f"{_TRANSCRIPT} does not match its checksum"
