"""ChatGPT and Claude.ai exports, built from their format notes."""

import json
import time
import zipfile

import pytest

from backtrail import Backtrail, InputError
from backtrail.features.chats import archive
from tests.support.sandbox import raw_bytes
from tests.support.secrets import tokens

BEGAN = time.time() - 3600


def chatgpt(*messages, chat_id="gpt-1", current=None):
    """Each message is (id, parent, role, text or content, other fields)."""
    nodes = {"root": {"id": "root", "parent": None, "message": None}}
    for place, (key, parent, role, content, *others) in enumerate(messages):
        content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
        message = {"author": {"role": role}, "create_time": BEGAN + place, "content": content}
        nodes[key] = {"id": key, "parent": parent, "message": message | dict(*others)}
    return {
        "conversation_id": chat_id,
        "title": "Bread",
        "update_time": BEGAN + len(messages),
        "current_node": current or messages[-1][0],
        "mapping": dict(reversed(nodes.items())),
    }


def claude(*messages):
    def stamp(place):
        return f"2026-03-01T10:00:{place:02}Z"

    return {
        "uuid": "claude-1",
        "name": "Soup",
        "updated_at": stamp(len(messages)),
        "chat_messages": [
            {
                "uuid": key,
                "parent_message_uuid": parent,
                "sender": sender,
                "created_at": stamp(place),
                **fields,
            }
            for place, (key, parent, sender, fields) in enumerate(messages)
        ],
    }


BREAD = (("u1", "root", "user", "How long does sourdough rise?"), ("a1", "u1", "assistant", "Overnight."))


@pytest.fixture
def trail():
    with Backtrail() as opened:
        yield opened


@pytest.fixture
def export(home):
    def write(*chats, name="conversations.json"):
        (path := home / name).write_text(json.dumps(chats))
        return path

    return write


def turns(trail, chat_id):
    return [(turn.role, turn.text, turn.superseded) for turn in trail.session(chat_id, superseded=True).turns]


def test_a_zip_is_searched_and_stays_off_the_recap(home, cli, state):
    secret = tokens()["openai"]
    with zipfile.ZipFile(home / "export.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("data/conversations-000.json", json.dumps([chatgpt(*BREAD)]))
        second = chatgpt(("u", "root", "user", f"My key is {secret}"), chat_id="gpt-2")
        packed.writestr("data/conversations-001.json", json.dumps([second]))
        packed.writestr("user.json", '{"email": "okapi@example.com"}')

    assert cli.json("import", "export.zip") == {"sessions": 2, "changed": 2, "complete": True, "warnings": []}
    assert [hit["id"] for hit in cli.json("search", "sourdough", "--no-llm")["hits"]] == ["gpt-1"]
    assert cli.json("recap", "--no-llm")["projects"] == []
    assert secret.encode() not in raw_bytes(state)
    assert b"okapi" not in raw_bytes(state)


def test_chatgpt_keeps_what_was_seen_and_supersedes_the_rest(trail, export):
    chat = chatgpt(
        ("c", "root", "user", {"content_type": "user_editable_context", "user_instructions": "Be brief"}),
        ("h", "c", "user", "hidden", {"metadata": {"is_visually_hidden_from_conversation": True}}),
        ("u1", "h", "user", "Weigh the flour"),
        ("t", "u1", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hmm"}]}),
        ("p", "t", "assistant", {"content_type": "code", "text": "2 * 250"}, {"recipient": "python"}),
        ("o", "p", "tool", {"content_type": "execution_output", "text": "500"}),
        ("a1", "o", "assistant", "500 g.\ue200cite\ue202turn0search1\ue201"),
        ("u2", "h", "user", "Weigh the salt"),
        ("a2", "u2", "assistant", "10 g."),
        current="a1",
    )
    trail.import_chats(export(chat))

    assert sorted(turns(trail, "gpt-1"), key=lambda turn: turn[2]) == [
        ("user", "Weigh the flour", False),
        ("tool", "2 * 250", False),
        ("assistant", "500 g.", False),
        ("user", "Weigh the salt", True),
        ("assistant", "10 g.", True),
    ]
    assert trail.session("gpt-1", tools=True).turns[1].output == "500"


def test_claude_takes_the_newest_leaf_and_reads_blocks_before_flat_text(trail, export):
    def says(words):
        return {"text": f"thinking aloud {words}", "content": [{"type": "text", "text": words}]}

    upload = {"text": "", "attachments": [{"file_name": "leek.txt", "extracted_content": "Two leeks"}]}
    trail.import_chats(
        export(
            claude(
                ("u1", "0", "human", says("Name a soup")),
                ("a1", "u1", "assistant", says("Onion")),
                ("a2", "u1", "assistant", {"text": "Leek"}),
                ("u2", "a2", "human", upload),
            )
        )
    )

    assert turns(trail, "claude-1") == [
        ("user", "Name a soup", False),
        ("assistant", "Onion", True),
        ("assistant", "Leek", False),
        ("tool", "leek.txt\nTwo leeks", False),
    ]


def test_another_import_adds_only_what_is_new(trail, export, cli):
    old = export(chatgpt(*BREAD), chatgpt(*BREAD, chat_id="gone"), name="old.json")
    new = export(chatgpt(*BREAD, ("u2", "a1", "user", "And rye?")), name="new.json")
    changed = [trail.import_chats(path).changed for path in (old, old, new, old)]
    cli.run("forget", "gone", "--yes")

    assert changed == [2, 0, 1, 0]
    assert trail.import_chats(old).changed == 0
    assert [(turn.number, turn.superseded) for turn in trail.session("gpt-1").turns] == [
        (1, False),
        (2, False),
        (3, False),
    ]
    assert [session.id for session in trail.sessions()] == ["gpt-1"]


def test_a_cycle_or_a_damaged_chat_costs_no_other(trail, export):
    looped = chatgpt(("a", "b", "user", "Round"), ("b", "a", "assistant", "And round"), chat_id="loop")

    assert trail.import_chats(export(looped, 7, {"mapping": {}}, chatgpt(*BREAD))).changed == 2
    assert "skipped 2 damaged conversations" in trail.warnings[0]
    assert [text for _, text, _ in turns(trail, "loop")] == ["Round", "And round"]


def test_chats_are_whole_wherever_a_block_ends(trail, export, monkeypatch):
    monkeypatch.setattr(archive, "_BLOCK_CHARACTERS", 7)
    path = export(*(chatgpt(*BREAD, chat_id=f"gpt-{number}") for number in range(5)))
    path.write_bytes(path.read_bytes()[:-20])

    with pytest.raises(InputError, match="cut short"):
        trail.import_chats(path)
    assert len(trail.sessions()) == 4


def zipped(path, name, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(name, content)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "no conversations.json"),
        (lambda path: path.write_bytes(b"PK\3\4 and no more"), "unfinished ZIP"),
        (lambda path: zipped(path, "photo.jpg", "x"), "no conversations.json"),
        (lambda path: zipped(path, "conversations.json", '{"a": 1}'), "not a JSON list"),
        (lambda path: zipped(path, "conversations.json", '[{"a": 1}]'), "nothing in it"),
        (lambda path: zipped(path, "conversations.json", b" " * (65 << 20)), "would unpack to 65 MB"),
    ],
)
def test_a_wrong_archive_is_refused_by_name(make, words, trail, home):
    make(home / "wrong.zip")

    with pytest.raises(InputError, match=rf"wrong\.zip .*{words}"):
        trail.import_chats(home / "wrong.zip")
