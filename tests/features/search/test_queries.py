"""Queries as people type them."""

import time
from datetime import UTC, date, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from backtrail.core.sessions.filters import Filters
from backtrail.errors import InputError
from backtrail.features.search.dates import find_date_hint
from backtrail.features.search.engine import search
from tests.support.history import DAY


@pytest.fixture(autouse=True)
def others(history):
    history.claude("Add a footer to the home page", "I added the footer and a test for it.")
    history.codex("Why is the build so noisy?", "One warning is printed for each file. Set x to 2.")


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("Retrying the upload", "retries", ["Retrying"]),
        ("We deploy on Fly", "what about deployment?", ["deploy"]),
        ("The deployment is on Fly", "deployed", ["deployment"]),
        ("They pay monthly", "payments", ["pay"]),
        ("We retry the upload", "where did we do the retries?", ["retry"]),
        ("Call refreshAccessToken first", "access token", ["AccessToken"]),
        ("Call refreshAccessToken first", "refreshaccesstoken", ["refreshAccessToken"]),
        ("Call refresh_access_token first", "refreshAccessToken", ["refresh_access_token"]),
        ("Call refreshAccessToken first", "refresh_access_token", ["refreshAccessToken"]),
        ("See parseHTTPHeader", "http", ["HTTP"]),
        ("Une crème brûlée", "creme brulee", ["crème", "brûlée"]),
        ("The cafe menu", "cafe\u0301", ["cafe"]),
        ("Почини кэширование", "КЭШИРОВАНИЕ", ["кэширование"]),
        ("修复数据库连接的问题", "连接", ["连接"]),
        ("修复redis连接的问题", "redis", ["redis"]),
        ("抹茶ラテを追加して", "抹茶", ["抹茶"]),
        ("로그인 오류를 수정", "오류", ["오류"]),
        ("Run the migration", "migr", ["migration"]),
        ("Run the migration", "migrati", ["migration"]),
        ("Retrying the upload", "retryi", ["Retrying"]),
        ("Run the migration", "mig* please", ["migration"]),
        ("A dataviz for sales", "datavis", ["dataviz"]),
        ("Run the migration", "migartion", ["migration"]),
        ("Draw a chart of sales", "datavis", ["chart"]),
        ("Draw a plot of sales", "the chart thing", ["plot"]),
        ("Open a PR now", "pull request", ["PR"]),
        ("Open a pull request now", "PR", ["pull request"]),
        ("Pass foo-bar along", "foo-bar", ["foo-bar"]),
        ("Look in a.py today", "a.py", ["a.py"]),
        ("Port it to c++", "c++", ["c"]),
        ("It is NOT NULL", "NOT", ["NOT"]),
        ("Use the 100% stripe", '"stripe', ["stripe"]),
        ("Run rm -rf dist", "rm -rf", ["rm", "rf"]),
        ("Push with --force", "--force", ["force"]),
    ],
)
def test_it_finds(history, find, text, query, marked):
    session = history.claude(text)
    assert find.ids(query)[0] == session.id
    assert find.marked(query) == marked


@pytest.mark.parametrize(
    "query", ["refreshAccessToken", "access", "cafe", "连接", '"access denied"', "retry"]
)
def test_output_is_found_in_the_same_forms(history, find, query):
    session = history.claude("Run it").shell(
        "run", "at refreshAccessToken\nCafé 数据库连接\nAccess: denied, retries 3"
    )
    assert find.one(query).id == session.id
    assert find.one(query).highlights


@pytest.mark.parametrize(
    "query", ["qzxwvk", "asdfgh jklqwe x", "xq9z-plmk", "???", "", "  ", "🙂", "接连", "shoppers"]
)
def test_gibberish_finds_nothing(history, find, query):
    history.claude("Run it").shell("run", "连接")
    assert find.ids(query) == []


def test_the_word_typed_beats_its_synonyms_and_longer_words(history, find):
    typed = history.claude("Fix the chart", ago=60 * DAY)
    plot, longer = history.claude("Fix the plot"), history.claude("Fix the chartreuse")
    assert find.ids("chart") == [typed.id, plot.id, longer.id]
    assert find.ids("chart ") == [typed.id, plot.id]


def test_the_config_adds_synonyms(history, find, configure):
    session = history.claude("Send the bill")
    assert find.ids("invoice") == []
    configure('synonyms = [["Invoice", "bill", "++"]]')
    assert find.ids("invoices") == [session.id]


def test_a_phrase_needs_its_very_words_in_order(history, find):
    exact = history.claude("The Retry policy, again")
    history.claude("The retries policies")
    history.claude("The policy on retry").shell("cat", "retry the\npolicy")
    assert find.ids('"retry policy"') == find.ids("“retry policy” footer") == [exact.id]
    assert find.ids('"policy retry"') == []
    relaxed = find.results('"policy retry" again please')
    assert relaxed.total == 3
    assert 'Nothing has the exact phrase "policy retry"' in relaxed.notices[0]


def test_a_phrase_is_found_wherever_a_long_reply_is_cut(history, find):
    words = [f"w{number}" for number in range(600)]
    session = history.claude("Count", " ".join(words))
    for start in range(120, 400, 7):
        assert find.ids('"' + " ".join(words[start : start + 10]) + '"') == [session.id]


def test_an_excluded_word_drops_the_whole_session(history, find):
    plain = history.claude("Add a cache")
    history.claude("Add a cache", "Filler. " * 300).prompt("Use Redis Cluster")
    assert find.ids("cache -redis") == find.ids('cache -"redis cluster"') == [plain.id]
    assert len(find.ids('cache -"cluster redis"')) == 2


def test_filters_in_the_query(history, find):
    old = history.claude("Tune the pool", cwd=history.project("ledger api"), ago=20 * DAY).edit("db/Pool.py")
    new = history.codex("Tune the pool", cwd=history.project("storefront"))
    for query in (
        'project:"Ledger API"',
        "project:ledg",
        "source:claude-code",
        "file:db/pool.py",
        "until:1w",
    ):
        assert find.ids(f"pool {query}") == [old.id]
    for query in ("project:storefront", "SOURCE:codex", "since:3d"):
        assert find.ids(f"{query} pool") == [new.id]
    assert find.ids("file:pool.py") == [old.id]
    assert find.ids("pool project:nowhere") == find.ids("pool source:codex", project="ledger api") == []


@pytest.mark.parametrize("query", ["since:breakfast", "source:breakfast"])
def test_a_filter_that_makes_no_sense_is_text(history, find, query):
    session = history.claude("No breakfast")
    results = find.results(query, mode="keyword")
    assert results.hits[0].id == session.id
    assert "searched for as text" in results.notices[0]


def test_a_date_hint_lifts_its_period_without_filtering(history, find):
    def ago(*day):
        return time.time() - datetime(*day, 12, tzinfo=UTC).timestamp()

    march, june = (history.claude("Tune the pool", ago=ago(2024, month, 12)) for month in (3, 6))
    assert find.ids("pool") == [june.id, march.id]
    assert find.ids("pool in March 2024") == [march.id, june.id]
    assert find.ids("what did I do on 12 March 2024") == [march.id]


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("last Tuesday", "2026-02-03", "2026-02-04"),
        ("on tuesday", "2026-02-10", "2026-02-11"),
        ("friday's bug", "2026-02-06", "2026-02-07"),
        ("yesterday", "2026-02-09", "2026-02-10"),
        ("last week", "2026-02-02", "2026-02-09"),
        ("this month", "2026-02-01", "2026-03-01"),
        ("two months ago", "2025-12-01", "2026-01-01"),
        ("3 days ago", "2026-02-07", "2026-02-08"),
        ("in March", "2025-03-01", "2025-04-01"),
        ("in January?", "2026-01-01", "2026-02-01"),
        ("last February", "2025-02-01", "2025-03-01"),
        ("Dec 3rd, 2023", "2023-12-03", "2023-12-04"),
        ("2026-01-31", "2026-01-31", "2026-02-01"),
    ],
)
def test_date_hints(text, first, after):
    hint = find_date_hint(f"the bug {text}", today=date(2026, 2, 10))
    assert (hint.start, hint.end) == tuple(datetime.fromisoformat(day).timestamp() for day in (first, after))


@pytest.mark.parametrize("text", ["it may fail", "march on", "today.py", "log-2026-01-31", "2026-13-45"])
def test_other_words_are_no_date(text):
    assert find_date_hint(text, today=date(2026, 2, 10)) is None


def test_a_secret_is_neither_found_nor_echoed(history, cli):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    history.claude(f"Use {key} to push").shell("env", f"TOKEN={key}")
    done = cli.run("search", key, "--json")
    assert '"hits":[]' in done.stdout
    assert "looks like a secret" in done.stdout
    assert key not in done.stdout + done.stderr + cli.run("search", "push token").stdout


def test_a_commit_hash_can_be_searched_for(history, find):
    commit = "3f2a91c47be05d6618ac9e0f4b7d2c85a1e6903d"
    session = history.claude("Commit it").shell("git log", f"commit {commit}\nAuthor: Test")
    assert find.ids(commit) == find.ids(commit[:7]) == [session.id]


@pytest.mark.parametrize("printed", [7, 9, 12, 20, 40])
def test_a_hash_of_any_length_finds_one_of_any_other(history, find, printed):
    commit = "3f2a91e47bed5d6618ac9e0f4b7d2c85a1e690ed"
    session = history.claude("Commit it").shell("git commit", f"[main {commit[:printed]}] Round")
    history.claude("Commit it").shell("git commit", "[main 3f2a91f] Another")
    for typed in (commit[:7], commit[:8].upper(), commit[:12], commit[:39], commit):
        assert find.ids(typed) == [session.id]


@pytest.mark.parametrize(
    ("printed", "pasted"),
    [
        ("/usr/bin/ld: cannot find -lssl", "/usr/bin/ld: cannot find -lssl"),
        ("/usr/bin/ld: cannot find -lssl", "/opt/bin/ld: cannot find -lssl"),
        ("-bash: pnpm: command not found", "-bash: pnpm: command not found"),
        ("flag provided but not used -race", "flag provided but not used -race"),
    ],
)
def test_the_dashes_of_a_pasted_error_are_text(history, find, printed, pasted):
    session = history.claude("Build it").shell("make", printed, failed=True)
    results = find.results(pasted, mode="keyword")
    assert results.hits[0].id == session.id
    assert "was read as part of a pasted text" in results.notices[0]


def test_an_exclusion_says_what_it_left_out_and_holds_in_quotes_beside_an_error(history, find):
    plain = history.claude("Build it").shell("make", "ld: cannot find the library", failed=True)
    history.claude("Build it for redis").shell("make", "ld: cannot find the library", failed=True)
    for query in ("library -redis", 'ld: cannot find the library -"redis"'):
        results = find.results(query, mode="keyword")
        assert [hit.id for hit in results.hits] == [plain.id]
        assert results.notices[0].startswith("-redis left out 1 session")


def test_an_overlong_query_is_cut_and_says_so(find):
    results = find.results("footer " + " ".join(f"w{number}" for number in range(50_000)), mode="keyword")
    assert len(results.hits) == 1
    assert [notice.split(" of the")[0] for notice in results.notices] == [
        "Only the first 2000 characters",
        "Only the first 48 words",
    ]


@pytest.mark.parametrize("bad", [{"mode": "fuzzy"}, {"within": "x"}, {"sources": ["x"]}, {"offset": -1}])
def test_bad_arguments_are_refused(find, bad):
    with pytest.raises(InputError):
        find.results("footer", **bad)


_SYNTAX = """ " “ - * : ( ) ^ + % _ \\ ' . / AND NOT OR NEAR( {words}: project: source: file: since: until: 3d
    999999y 0001-01-01 9999-12-31 in March 31 February last week ago footer build warning refreshToken a.py
    连接 é İ ß ำ \u0301 \x00 \ud83d ~/ """
_PIECES = st.sampled_from([*_SYNTAX.split(), " ", " ", " "]) | st.text(max_size=3)


def test_no_query_raises(history, workspace):
    history.claude("İstanbul 连接 ß é").edit("a.py").shell(
        "make", "İİ refreshToken 连接 warning ทำ é", failed=True
    )
    workspace.refresh()

    @settings(max_examples=600)
    @given(st.lists(_PIECES, max_size=10).map("".join), st.sampled_from([None, "output"]))
    @example('"footer" "build"', None)
    def check(query, within):
        for hit in search(workspace, query, Filters(within=within)).hits:
            assert 0 <= hit.score <= 1
            assert all(0 <= start < end <= len(hit.snippet) for start, end in hit.highlights)

    check()
