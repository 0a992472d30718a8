import json

from dragoman.engine import projects
from dragoman.engine.projects import ImportOptions, locate
from dragoman.task import Task
from dragoman.workspace.ownership import OwnerLock
from support.firmware import BASE, HELPER, OPTIONS, firmware

RENAME = json.dumps({"edits": [{"op": "rename", "target": hex(BASE + HELPER), "value": "boot"}]})


def test_only_a_project_with_no_work_in_it_is_pruned(cli, home, tmp_path):
    from dragoman.engine.java import application, opening

    images = {name: firmware(tmp_path / name) for name in ("plain", "proposed", "saved", "window", "busy", "noted")}
    for name, image in images.items():
        image.write_bytes(image.read_bytes() + name.encode())
        assert cli("query", image, "/function", *OPTIONS).status == 0
    at = {name: locate(str(image), ImportOptions(OPTIONS[1], base=BASE)) for name, image in images.items()}
    assert cli("tool", images["proposed"], "edit_binary", RENAME, *OPTIONS).status == 0
    with opening.OpenProgram(at["saved"], Task()) as opened:  # as plain Ghidra would, past Dragoman
        with application.transaction(opened.program, "Work"):
            opened.program.getOptions("Analyst").setString("note", "hours of work")
        opened.program.save("", None)
    (at["window"].project.parent / projects.WINDOW_MARKER).touch()
    (at["noted"].project.parent / "notes.txt").touch()
    (projects.projects_folder() / f"killed{projects.STAGING_SUFFIX}").mkdir()
    facts_before = set(home.glob("facts/*.sqlite"))

    listed = {row["binary"]: row["work"] for row in cli("cache", "--json").json}
    assert [name for name, image in images.items() if not listed[str(image)]] == ["plain", "busy"]
    for holding_back in (["--dry-run"], ["--older-than", "1"]):
        assert cli("cache", "prune", *holding_back).status == 0
        assert len(cli("cache", "list", "--json").json) == 7
    owner = OwnerLock(at["busy"].project)
    owner.acquire(Task())
    outcomes = {row["binary"]: row["outcome"] for row in cli("cache", "prune", "--json").json}
    owner.release()
    assert (outcomes[str(images["plain"])], outcomes[str(images["busy"])]) == ("removed", "kept: in use")
    assert len(list(projects.projects_folder().iterdir())) == 5
    assert len(facts_before - set(home.glob("facts/*.sqlite"))) == 1
    assert len(cli("query", images["plain"], "/function", *OPTIONS, "--json").json) == 3
