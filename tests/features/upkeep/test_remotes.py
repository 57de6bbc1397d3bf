"""What `forget` and the hourly job do and say when there is a remote."""

from backtrail.features.upkeep.schedule.jobs import make_job
from tests.features.sync.test_convergence import held


def test_forget_names_the_remotes_first_and_then_erases_there(computers):
    laptop, devbox = computers("laptop", "box")
    first, second = (devbox.history.claude(f"the {word} merger", "Noted.") for word in ("okapi", "zebra"))
    laptop.reach(devbox, "devbox")

    assert "erases there too: devbox" in laptop.run("forget", first.id, "--dry-run").stderr
    assert first.id in held(devbox)
    assert "erases there too: devbox" in laptop.run("forget", first.id, "--yes").stderr
    assert first.id not in held(devbox)

    devbox.sshd.kill()
    devbox.sshd.wait()
    result = laptop.json("forget", second.id, "--yes")
    assert {"kind": "remote", "place": "devbox"} in result["still_held_by"]
    assert "devbox hears of this at the next sync" in result["warnings"][0]


def test_the_hourly_job_syncs(computers):
    laptop, devbox = computers("laptop", "box")
    laptop.reach(devbox, "devbox")
    session = laptop.history.claude("fix the build", "Fixed.")

    for command in make_job("hourly", laptop.workspace().paths, laptop.env, None, None).commands:
        laptop.run(*command)

    assert session.id in held(devbox)
