"""Every test runs on real Ghidra: the embedded engine, or the install that GHIDRA_INSTALL_DIR names."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from dragoman.engine.projects import locate
from dragoman.task import Task
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.workspace.headless import HeadlessWorkspace
from filelock import FileLock
from hypothesis import HealthCheck, settings
from support.model_server import ModelServer
from support.programs import build

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=3000)
settings.load_profile("seeded")

MODEL_VARIABLES = ("API_BASE", "API_KEY", "MODEL_NAME", "LLM_STREAM", "LLM_TIMEOUT")


def pytest_ignore_collect(collection_path, config):
    """A JVM has windows or not for its whole life, so the window's tests run apart: `pytest tests/window`."""
    return (collection_path.name == "window" and not any("window" in argument for argument in config.args)) or None


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """No test sees the developer's own settings, keys or Ghidra configuration."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [*MODEL_VARIABLES, *(f"DRAGOMAN_{name}" for name in MODEL_VARIABLES), "OPENAI_API_KEY"]:
            patch.delenv(name, raising=False)
        if not os.environ.get("GHIDRA_INSTALL_DIR"):
            patch.setenv("DRAGOMAN_ENGINE", "embedded")
        patch.setenv("DRAGOMAN_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")  # halves the cost of short runs
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
        yield


@pytest.fixture(scope="session")
def jvm(isolated_session):
    from dragoman.engine import runtime

    runtime.start(Task())


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Its path has a dot-folder, a space and a non-ASCII letter, as users' paths do."""
    folder = tmp_path / ".local" / "drágoman home"
    monkeypatch.setenv("DRAGOMAN_HOME", str(folder))
    return folder


@pytest.fixture
def analysed(home, shared_folder, jvm):
    """`analysed(binary)` gives this test's home its own copy of a project that is analysed once for the run."""

    def copy(binary):
        master = shared_folder / "analysed" / binary.parent.name
        master.parent.mkdir(exist_ok=True)
        with FileLock(f"{master}.lock"), pytest.MonkeyPatch.context() as patch:
            if not master.exists():
                patch.setenv("DRAGOMAN_HOME", str(master))
                HeadlessWorkspace(locate(str(binary)), Task()).close()
        shutil.copytree(master / "projects", home / "projects", dirs_exist_ok=True)
        return binary

    return copy


class Program:
    """An open workspace, with short ways to use it."""

    def __init__(self, binary):
        self.binary = binary
        self.task = Task()
        self.workspace = HeadlessWorkspace(locate(str(binary)), self.task)
        self.facts = self.workspace.facts

    def tool(self, name, /, **arguments):
        return registry.find(name)(Call(self.workspace, self.task), arguments)

    def query(self, bnql):
        return self.tool("search_binary", query=bnql, limit=100_000)["rows"]

    def using(self, text):
        """The address of the one function that uses a string with this text."""
        (row,) = self.query(f"/string[contains(@value, '{text}')]/used-by::function")
        return row["address"]

    def code(self, target):
        return self.tool("get_function", target=target)["code"]

    def propose(self, *edits):
        result = self.tool("edit_binary", edits=list(edits))
        assert "refused" not in result, result["refused"]
        return [row["id"] for row in result["proposals"]]

    def apply(self, *edits):
        from dragoman.edits import review

        ids = self.propose(*edits)
        review.apply(self.workspace, ids, self.task)
        return ids

    @property
    def java(self):
        """Ghidra's own Program, for acting as the analyst. Change it inside `workspace.editing`."""
        with self.workspace.engine(self.task) as engine:
            return engine._program


@pytest.fixture
def open_program(analysed):
    opened = []

    def open_one(source="vault.c", target="elf", *flags, **options):
        opened.append(Program(analysed(build(source, target, *flags, **options))))
        return opened[-1]

    yield open_one
    for program in opened:
        program.workspace.close()


@pytest.fixture
def vault(open_program):
    return open_program()


@pytest.fixture
def model(monkeypatch):
    """A scripted endpoint, set in the environment. Give it replies with `model.add`."""
    with ModelServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


class Ran:
    def __init__(self, status, stdout, stderr):
        self.status, self.stdout, self.stderr = status, stdout, stderr
        assert "Traceback" not in stderr, stderr

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def dragoman(home):
    """Runs the real command in a new process."""

    def run(*arguments, stdin=""):
        command = [sys.executable, "-m", "dragoman", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
        return Ran(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def cli(home, jvm, capsys):
    """Runs a command in this process, which saves starting Ghidra again."""
    from dragoman.cli.main import run

    return lambda *arguments: Ran(run(list(map(str, arguments))), *capsys.readouterr())
