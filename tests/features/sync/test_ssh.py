"""Two machines, through a real sshd."""

import json
import sys
import time

import pytest
import zstandard
from msgspec import structs

from backtrail import InputError
from backtrail.base.scrub import REDACTED
from backtrail.core.remotes.listing import load_remotes
from backtrail.core.remotes.ssh import Link
from backtrail.features.sync.own_side import OwnSide
from backtrail.features.sync.ssh_side import SshSide
from backtrail.store.bundles import part_name
from tests.features.sync.test_convergence import held
from tests.support.faults import busy_history
from tests.support.history import git
from tests.support.remotes import Cutter
from tests.support.running import until
from tests.support.sandbox import raw_bytes
from tests.support.secrets import tokens


@pytest.fixture
def pair(computers):
    laptop, devbox = computers("laptop", "box")
    laptop.reach(devbox, "devbox")
    return laptop, devbox


def test_one_repository_is_one_project_and_marks_travel_both_ways(pair):
    laptop, devbox = pair
    here, there = laptop.history.repository(), devbox.history.repository("shop-clone")
    git(here, "remote", "add", "origin", "git@example.com:acme/shop.git")
    git(there, "remote", "add", "origin", "https://example.com/acme/shop")
    secret = tokens()["openai"]
    local = laptop.history.claude("Fix the totals", "Fixed.", cwd=here)
    remote = devbox.history.claude(f"Cache the okapi rates with {secret}", "Cached.", cwd=there)

    dry = laptop.json("sync", "--dry-run")["remotes"][0]
    assert ([each["title"] for each in dry["sessions"]], dry["received"]) == (["Fix the totals"], 1)
    assert local.id not in held(devbox)
    assert laptop.sync() == (1, 1)
    laptop.trail().pin(remote.id, "rates")
    devbox.trail().rename(local.id, "Totals")
    assert laptop.sync() == (1, 1)

    (hit,) = laptop.trail().search("okapi", mode="keyword")
    shown = laptop.trail().session(remote.id)
    assert (hit.id, hit.host, hit.project_path) == (remote.id, "devbox", str(here))
    assert REDACTED in shown.turns[0].text
    assert shown.resume_command.startswith(f"ssh -t -- {laptop.trail().remotes()[0].url} ")
    assert secret.encode() not in raw_bytes(laptop.state)
    assert held(laptop) == held(devbox)
    assert [card["name"] for card in laptop.json("recap", "--no-llm")["projects"]] == ["shop"]


def test_a_prompt_there_is_in_the_queue_here_and_an_unreachable_machine_is_unknown(pair):
    laptop, devbox = pair
    session = devbox.history.claude("Clean up").call("Bash", command="rm -rf dist")
    devbox.history.run_claude(session, "waiting", "permission prompt")
    laptop.sync()
    with laptop.start("status", "--watch", "--json") as watch:
        try:
            status = until(lambda: (seen := json.loads(watch.stdout.readline()))["queue"] and seen)
        finally:
            watch.kill()
    assert [(need["host"], need["need"], need["detail"]) for need in status["queue"]] == [
        ("devbox", "approval", "Bash: rm -rf dist")
    ]
    attach = laptop.json("open", session.id)["attach"]["argv"]
    assert attach[0] == "ssh"
    assert f"open claude-code:{session.id}" in attach[-1]

    devbox.sshd.kill()
    devbox.sshd.wait()
    said = laptop.run("status").stdout
    assert "What runs on devbox is unknown, last seen" in said
    assert laptop.trail().session(session.id).stopped_mid_task is False
    assert "ssh did not get through" in laptop.json("sync", code=1)["remotes"][0]["problem"]


def test_nothing_new_costs_one_round_trip_and_a_new_turn_under_20_kb(pair):
    laptop, devbox = pair
    sessions = busy_history(devbox.history, sessions=4, turns=60)
    laptop.sync()

    def traffic():
        return int(laptop.run("sync", "-v").stderr.partition("exchanged ")[2].split()[0])

    assert traffic() < 1000
    sessions[1].prompt("One more thing")
    assert traffic() < 20_000
    assert held(laptop) == held(devbox)


def test_a_cut_at_any_point_loses_nothing(computers):
    laptop, devbox = computers("laptop", "box")
    start, _, port = devbox.serve_ssh(laptop).rpartition(":")
    with Cutter(int(port)) as cutter:
        laptop.trail().add_remote("devbox", f"{start}:{cutter.port}")
        busy_history(devbox.history, sessions=3, turns=30), busy_history(laptop.history, sessions=3, turns=30)
        for cutter.budget in (1000, 12_000, 45_000, 45_000):
            (result,) = laptop.trail().sync()
            assert result.problem
            own, theirs = held(laptop), held(devbox) if (devbox.state / "store.db").exists() else {}
            assert all(own[key] == theirs[key] for key in own.keys() & theirs.keys())
        cutter.budget = 0
        laptop.sync()

    assert held(laptop) == held(devbox)
    assert len(held(laptop)) == 10


def test_kill_9_and_then_two_syncs_at_once_in_both_directions(pair):
    laptop, devbox = pair
    devbox.reach(laptop)
    busy_history(devbox.history), busy_history(laptop.history)
    store = laptop.workspace().store
    with laptop.start("sync") as syncing:
        until(lambda: store.value("SELECT count(*) FROM sessions WHERE host IS NOT NULL"))
        time.sleep(0.02)
        syncing.kill()
    both = [laptop.start("sync"), laptop.start("sync"), devbox.start("sync")]

    assert [(each.communicate()[1], each.returncode) for each in both] == [("", 0)] * 3
    assert laptop.sync() == (0, 0)
    assert held(laptop) == held(devbox)
    assert len(held(laptop)) == 28


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("echo 'backtrail-sync 99'; cat >/dev/null", "Upgrade backtrail on this machine"),
        ("echo \"Error: No such command 'sync'.\" >&2; exit 2", "too old to sync"),
        ("exit 127", "--program"),
        (r"printf 'backtrail-sync 1\n\177\0\0\0'; cat >/dev/null", "the limit is 64 MB"),
        (r"printf 'backtrail-sync 1\n\0\0\0\2no'; cat >/dev/null", "malformed"),
    ],
)
def test_another_version_or_a_broken_answer_costs_only_that_remote(body, words, computers, hub):
    laptop, devbox = computers("laptop", "box")
    laptop.history.claude("Fix the totals", "Fixed.")
    laptop.reach(devbox, program=devbox.script("other-backtrail", body))
    hub.join(laptop)
    broken, working = laptop.trail().sync()

    assert words in broken.problem
    assert (working.sent, working.problem) == (1, None)


def test_a_greeting_from_the_shell_does_no_harm_and_doctor_checks_the_remote(computers):
    laptop, devbox = computers("laptop", "box")
    laptop.reach(
        devbox, program=devbox.script("noisy", f'echo Welcome; exec {sys.executable} -m backtrail "$@"')
    )
    laptop.sync()
    checks = json.loads(laptop.start("doctor", "--json").communicate()[0])["checks"]

    assert [check["status"] for check in checks if check["name"] == "remote: box"] == ["ok"]


def test_a_malformed_or_oversized_bundle_is_left_out_by_name(pair):
    laptop, devbox = pair
    session = laptop.history.claude("Fix the totals", "Fixed.")
    workspace, key = laptop.workspace(), ("claude-code", session.id)
    workspace.refresh()
    own = OwnSide(workspace)
    header = own.header(key)

    def with_part(raw):
        content = structs.replace(header.content, parts=[part_name(raw)])
        return structs.replace(header, content=content), {part_name(raw): zstandard.compress(raw)}

    as_option = structs.replace(
        header.content, facts=structs.replace(header.content.facts, host="-oProxyCommand=x")
    )
    with Link(load_remotes(workspace.paths)[0], laptop.env) as link:
        side = SshSide(link)
        side.hello(read=True)
        bundles = [with_part(b"\x91\x01"), with_part(bytes(49 << 20))]
        bundles.append((structs.replace(header, content=as_option), own.parts(key, header.content.parts)))
        assert [side.put(*bundle, None) for bundle in bundles] == [False] * 3
        refused = side.finish()

    assert [session.id in each for each in refused] == [True] * 3
    assert "over the limit of 48 MB" in refused[1]
    assert held(devbox) == {}


@pytest.mark.parametrize(
    "url",
    [
        "devbox",
        "ssh://-oProxyCommand=x",
        "ssh://a b",
        "https://example.com",
        "postgresql://me:{}@127.0.0.1:1/db",
        "postgresql:///db?password={}",
    ],
)
def test_a_bad_address_is_refused_and_a_password_is_not_repeated(url, computers):
    (laptop,) = computers("laptop")
    with pytest.raises(InputError) as refusal:
        laptop.trail().add_remote("other", url.format("okapi"))

    assert "okapi" not in str(refusal.value)
    assert laptop.trail().remotes() == []
