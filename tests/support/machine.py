"""Folders that look like Ghidra installs and JDKs to the code that finds them. Nothing in them is ever started."""

import pytest
from dragoman import paths
from dragoman.engine import installs


def ghidra_folder(folder, version="12.1.3", java=21):
    (folder / "support").mkdir(parents=True)
    (folder / "Ghidra").mkdir()
    lines = [f"application.version={version}", "application.release.name=PUBLIC", f"application.java.min={java}"]
    (folder / "Ghidra" / "application.properties").write_text("\r\n".join(lines))
    (folder / "ghidraRun").touch()
    return folder


def jdk_folder(folder, version, *, windows=True, extra=""):
    for name in ["bin/javac", "bin/java", *(["lib/libawt_xawt.so"] if windows else [])]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "release").write_text(f'JAVA_VERSION="{version}"\n{extra}')
    return folder


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """The home folder of a user with no Ghidra, no JDK and no downloads."""
    user = tmp_path / "user [1]"
    user.mkdir()
    for name in (
        "GHIDRA_INSTALL_DIR",
        "GHIDRA_HOME",
        "JAVA_HOME",
        "DRAGOMAN_ENGINE",
        "XDG_CONFIG_HOME",
        "CONDA_PREFIX",
    ):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"HOME": user, "PATH": user / "bin", "DRAGOMAN_HOME": user / "dragoman"}.items():
        monkeypatch.setenv(name, str(value))
    for places in ("_GHIDRA_PLACES", "_JDK_PLACES"):  # system folders move under the test's
        moved = [f"{tmp_path}{place}" if place.startswith("/") else place for place in getattr(installs, places)]
        monkeypatch.setattr(installs, places, moved)
    monkeypatch.setattr(installs, "_account_home", lambda: user)
    monkeypatch.setattr(paths, "downloads", lambda: paths.private_folder(user / "downloads"))
    return user
