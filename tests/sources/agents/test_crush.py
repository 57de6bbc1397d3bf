from tests.support.editors import write
from tests.support.recorded_agents import CrushSession
from tests.support.terminal_agents import CWD, read


def test_a_command_s_exit_code_is_in_its_text(home):
    session = CrushSession(home).prompt("test").shell("pytest", f"1 failed\nExit code 1\n<cwd>{CWD}</cwd>")
    (_, command) = read(session)["turns"]
    assert (command["status"], command["output"]) == ("failed", "1 failed\nExit code 1")


def test_a_mounted_home_s_list_has_the_other_machine_s_paths(tmp_path, configure):
    mounted = tmp_path / "mounted"
    session = CrushSession(mounted).prompt("hello")
    (mounted / "shop").mkdir()
    session.path.parent.rename(mounted / "shop/.crush")
    projects = [{"path": f"/home/dev/{name}", "data_dir": ".crush"} for name in ("shop", "gone")]
    write(session.folder / "projects.json", {"projects": projects})
    configure(f'[[roots]]\npath = "{mounted}"\nhost = "laptop"\n')

    shown = read(session)

    assert (shown["cwd"], shown["host"], shown["warnings"]) == ("/home/dev/shop", "laptop", [])
    assert f"crush --session {session.id}" in shown["resume_command"]


def test_a_half_written_list_of_projects_loses_no_session(home):
    session = CrushSession(home).prompt("hello")
    read(session)
    write(session.folder / "projects.json", '{"projects": [')
    shown = read(session)
    assert (shown["resumable"], "projects.json" in shown["warnings"][0]) == (True, True)
