"""The diffs, commits and tokens in a Claude Code transcript."""

from backtrail import Backtrail
from tests.support.reading import changes, read


def tokens(output):
    return {"input_tokens": 10, "output_tokens": output, "cache_read_input_tokens": 100}


def test_a_request_counts_once_across_rows_rewinds_forks_and_subagents(history):
    session = history.claude().linked().prompt("explain").reply("First.", message_id="m1", usage=tokens(1))
    assert read(session).usage.output == 1
    session.reply("Second.", message_id="m1", usage=tokens(7))
    session.prompt("regret").reply("Spent.", usage=tokens(20)).rewind(2).prompt("again")
    session.subagent("look").reply("Seen.", usage=tokens(300), isSidechain=True, sessionId=session.id)
    fork = session.fork().prompt("fork it").reply("Forked.", usage=tokens(4000))

    assert (read(session).usage.output, read(fork).usage.output) == (27, 4000)
    with Backtrail() as trail:
        total = trail.usage().total
    assert (total.input, total.output, total.cache_read) == (40, 4327, 400)


def test_the_result_has_the_last_word_on_an_edit_and_a_failed_one_is_none(history):
    session = history.claude("edit").edit("bad.py", old="a", new="b", failed=True)
    path = f"{session.cwd}/cart.py"
    result = {"filePath": path, "originalFile": "x = 1\ny = 2\n", "oldString": "2", "newString": "3"}
    session.call("Edit", file_path=path, old_string="2", new_string="3 ").result(toolUseResult=result)

    [edit] = changes(session).edits
    assert edit.patch == f"--- {path}\n+++ {path}\n@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = 3\n"


def test_tabs_that_the_clients_patch_lost_are_restored(history):
    session = history.claude("edit")
    path = f"{session.cwd}/cart.js"
    hunk = {"oldStart": 4, "oldLines": 1, "newStart": 4, "newLines": 1, "lines": ["-    a()", "+    b()"]}
    result = {"filePath": path, "oldString": "\t\ta()", "newString": "\t\tb()", "structuredPatch": [hunk]}

    [edit] = changes(session.call("Edit", file_path=path).result(toolUseResult=result)).edits
    assert edit.patch.endswith("@@ -4,1 +4,1 @@\n-\t\ta()\n+\t\tb()\n")


def test_a_commit_and_a_pull_request_count_once_and_only_where_they_were_made(history):
    url = "https://example.com/dev/shop/pull/7"
    session = history.claude("ship it").shell("git log -1", "[main 9f9f9f9] Not ours")
    session.call("Bash", command="git commit -m Ship")
    session.result("[main 1a2b3c4] Ship", toolUseResult={"gitOperation": {"commit": {"sha": "1a2b3c4"}}})
    made = changes(session.shell("gh pr create", url).write({"type": "pr-link", "prUrl": url}))

    assert [(commit.hash, commit.subject, commit.branch) for commit in made.commits] == [
        ("1a2b3c4", "Ship", "main")
    ]
    assert [request.url for request in made.pull_requests] == [url]


def test_what_a_fork_copied_and_then_rewound_is_not_its_own_work(history):
    parent = history.claude().linked().prompt("start").reply("Started.")
    parent.prompt("edit").edit("cart.py", old="a", new="b").reply("Edited.", usage=tokens(5))
    fork = parent.fork().rewind(4).prompt("no, explain").reply("Explained.", usage=tokens(60))

    assert (read(fork).files_edited, changes(fork).edits, read(fork).usage.output) == ([], [], 60)
