"""A varied history, and everything that a store holds of it."""

import random

from msgspec import structs

from backtrail.core.workspace import Workspace
from backtrail.features.search.engine import search
from backtrail.store.integrity import find_damage
from backtrail.store.sessions import every_session, work_items
from backtrail.store.turns import load_turns


def busy_history(history, sessions=12, turns=12):
    chance, made = random.Random(7), []
    for number in range(sessions):
        session = (history.claude if number % 3 else history.codex)(ago=9000 + 500 * number)
        for turn in range(turns):
            output = " ".join(f"line{chance.randrange(10**6)}" for _ in range(150))
            session.prompt(f"work on topic{number} step {turn}").shell(
                f"make part{turn}", f"{output} out{number}"
            )
            session.edit(f"file{turn}.py").reply(f"Finished step {turn} of topic{number}.")
        made.append(session)
    made[1].todos(write_docs="pending").subagent("look into topic0", "Looked.")
    made[2].fork().prompt("another way for topic1").reply("Done.")
    return made


def content(env=None):
    """What a user can get out of the store as it stands, with nothing caught up first."""
    with Workspace(env, freshness=None) as workspace:
        store, found = workspace.store, {}
        assert find_damage(store) is None
        for row in every_session(store):
            turns = load_turns(store, row.pk, superseded=True, with_output=True)
            found[row.id] = structs.replace(row, pk=0, revision=0), work_items(store, row.pk), turns
        for word in ("topic0", "topic1", "topic2", "out2", "out5", "part3", "finished"):
            results = search(workspace, word, limit=100, mode="keyword")
            found[word] = results.complete, sorted(hit.id for hit in results.hits)
        return found
