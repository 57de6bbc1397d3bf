from backtrail.features.upkeep.pins import pin
from tests.support.history import DAY

FILLER = "Some other matter was talked over at length. " * 18


def test_all_the_words_together_beat_one_word_often(history, find):
    wanted = history.claude("The webhook signature is wrong", ago=50 * DAY)
    history.claude("webhook webhook webhook webhook")
    history.claude("The webhook fired", FILLER).prompt(FILLER).prompt("Add my signature")
    assert find.ids("webhook signature")[0] == wanted.id


def test_a_huge_session_does_not_win_by_size(history, find):
    small = history.claude("Rotate the webhook secret", "The webhook secret is rotated.", ago=20 * DAY)
    huge = history.claude()
    for number in range(400):
        huge.prompt(FILLER + ("The webhook is here. ", "A secret is there. ", "", "")[number % 4])
    huge.prompt(f"A webhook. {FILLER[:400]} A secret. {FILLER[:400]}")
    assert find.ids("webhook secret") == [small.id, huge.id]


def test_the_very_text_in_output_beats_its_words_in_prose(history, find):
    printed = history.claude("Push", ago=90 * DAY).shell(
        "git push", f"{FILLER}\ntoo many ref-update commands"
    )
    history.claude("Update the ref commands", "Many commands update a ref. Too many.").title("Ref commands")
    assert find.ids("too many ref-update commands")[0] == printed.id


def test_the_best_chunk_is_found_among_more_sessions_than_are_weighed(history, find, monkeypatch):
    monkeypatch.setattr("backtrail.features.search.keywords._WEIGHED_OWNERS", 3)
    wanted = history.claude("A webhook", FILLER, ago=50 * DAY).prompt(FILLER).prompt("The webhook signature")
    for _ in range(6):
        history.claude("The webhook fired")
    results = find.results("webhook signature")
    assert (results.total, results.hits[0].id, results.hits[0].turn) == (7, wanted.id, 4)


def test_title_branch_and_project_each_break_a_tie(history, find):
    titled = history.claude("Look here", "It is the kiosk.", ago=9 * DAY).title("Kiosk layout")
    branched = history.claude(ago=9 * DAY)
    branched.branch = "fix/kiosk"
    branched.prompt("Look here").reply("It is the kiosk.")
    placed = history.claude("Look here", "It is the kiosk.", cwd=history.project("kiosk"), ago=9 * DAY)
    plain = history.claude("Look here", "It is the kiosk.")
    found = find.ids("kiosk")
    assert (set(found[:3]), found[3]) == ({titled.id, branched.id, placed.id}, plain.id)


def test_the_newer_of_equals_comes_first(history, find):
    sessions = [history.claude("Tune the pool", ago=days * DAY) for days in (1, 40, 10)]
    assert find.ids("pool") == [sessions[number].id for number in (0, 2, 1)]


def test_a_pin_lifts_a_relevant_hit_but_not_a_weak_one(history, find, workspace):
    best = history.claude("Rotate the webhook secret")
    relevant = history.claude("Go on", "We might rotate a secret for that webhook later.", ago=9 * DAY)
    weak = history.claude("Go on", f"{FILLER} Rotate the image.")
    workspace.refresh()
    pin(workspace, relevant.id)
    pin(workspace, weak.id)
    assert find.ids("rotate webhook secret") == [relevant.id, best.id, weak.id]


def test_pages_join_up_to_the_whole_list(history, find):
    for number in range(70):
        history.claude("Tune the pool. " * (1 + number % 5) + FILLER[: number * 9], ago=number * DAY)
    whole = find.results("pool", limit=100)
    assert whole.total == len({hit.id for hit in whole.hits}) == 70
    assert [hit.score for hit in whole.hits] == sorted((hit.score for hit in whole.hits), reverse=True)
    pages = [each for offset in (0, 30, 60) for each in find.ids("pool", limit=30, offset=offset)]
    assert pages == [hit.id for hit in whole.hits]
