import json
import subprocess
import sys
import zipfile

import pytest
from dragoman.cli.main import run
from dragoman.engine import download, runtime
from dragoman.setup import bundle, package
from support.machine import bare_machine, jdk_folder  # noqa: F401


@pytest.fixture
def unzipped(bare_machine, monkeypatch):  # noqa: F811
    """Collecting the real wheels needs a package index, so pip is left out."""

    def one_wheel(_python, _verb, _option, folder, *_wanted):
        folder.mkdir()
        (folder / "pip-1-py3-none-any.whl").write_text("wheel")

    monkeypatch.setattr(package, "pip", one_wheel)
    monkeypatch.setenv("DRAGOMAN_ENGINE", "embedded")
    monkeypatch.setenv("JAVA_HOME", str(jdk_folder(bare_machine / "jdk", "17")))
    download.embedded_install().path.write_text("engine")
    assert run(["bundle", "-o", str(bare_machine / "lab.zip"), "--with-engine"]) == 0
    download.embedded_install().path.unlink()
    with zipfile.ZipFile(bare_machine / "lab.zip") as packed:
        packed.extractall(bare_machine / "lab")
    return next((bare_machine / "lab").iterdir())


def refusal(folder):
    done = subprocess.run([sys.executable, folder / "install.py"], capture_output=True, text=True)
    assert (done.returncode, (folder / "venv").exists()) == (1, False)
    return done.stderr


def test_a_damaged_bundle_or_another_python_is_refused(unzipped):
    next(unzipped.glob("wheels/*")).write_text("whee")
    assert "damaged" in refusal(unzipped)
    about = unzipped / "bundle.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"for": "python3.99-win32-amd64"}))
    assert f"this is {bundle.target()}" in refusal(unzipped)


def test_the_lab_takes_the_bundled_engine_and_waits_for_no_download(unzipped):
    bundle.adopt(unzipped)
    assert download.embedded_install().path.read_text() == "engine"
    assert runtime.fallback_marker().exists()
