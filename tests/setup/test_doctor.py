import json

from dragoman.cli.main import run
from dragoman.settings import settings_file
from support.machine import bare_machine, ghidra_folder, jdk_folder  # noqa: F401
from support.model_server import fail


def doctor(capsys):
    status = run(["doctor", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report["ok"] == (status == 0)
    assert all(check["fix"] for check in report["checks"] if check["status"] != "ok")
    return status, {check["name"]: check for check in report["checks"]}


def test_a_working_machine_passes(home, jvm, model, capsys):
    model.add("OK")
    status, checks = doctor(capsys)
    assert status == 0, checks
    assert {checks[name]["status"] for name in ("Python", "Ghidra", "JDK", "Decompiler", "Search", "Model")} == {"ok"}


def test_each_broken_link_gets_its_fix(bare_machine, model, monkeypatch, capsys):  # noqa: F811
    model.add(fail(401, "Incorrect API key"))
    (bare_machine / ".claude.json").write_text('{"mcpServers": {"dragoman": {"command": "/gone/dragoman"}}}')
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    status, checks = doctor(capsys)
    assert status == 1
    assert "--download-ghidra" in checks["Ghidra"]["fix"]
    assert "JAVA_HOME" in checks["JDK"]["fix"]
    assert "Incorrect API key" in checks["Model"]["detail"]
    assert "--client claude-code" in checks["Claude Code"]["fix"]

    monkeypatch.setenv("GHIDRA_INSTALL_DIR", str(ghidra_folder(bare_machine / "g")))
    monkeypatch.setenv("JAVA_HOME", str(jdk_folder(bare_machine / "j", "21", windows=False)))
    checks = doctor(capsys)[1]
    assert "buildNatives" in checks["Decompiler"]["fix"]
    assert "--extension" in checks["pyghidraRun"]["fix"]
    assert checks["Window"]["status"] == "warning"

    settings_file().write_text("modelname = 'x'")
    assert "model_name" in doctor(capsys)[1]["Settings"]["fix"]
