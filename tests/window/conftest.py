"""One real CodeBrowser, on a display of its own, serves the whole run. Each test gets a fresh program and home."""

import logging
import os
from functools import cache

import pytest
from dragoman.engine.projects import locate
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace
from support.display import SKIP_FIRST_START_DIALOGS, virtual_display
from support.programs import build


def pytest_collection_modifyitems(items):
    """A real click can be lost to the window manager on a busy machine. A second try shows in the summary."""
    for item in items:
        if item.path.parent.name == "window":
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="session")
def jvm(isolated_session):
    from dragoman.engine import runtime

    with virtual_display() as display:
        os.environ |= {"DISPLAY": display, "GHIDRA_JAVA_OPTIONS": SKIP_FIRST_START_DIALOGS}
        runtime.start(Task(), window=True)
        yield


@pytest.fixture(scope="session")
def code_browser(jvm, tmp_path_factory):
    """Started as `dragoman vault` starts it. Its analysis is saved as the master that tests get copies of."""
    from dragoman.engine.java import analysis, opening
    from dragoman.ui import launch
    from ghidra.util.task import TaskMonitor
    from support.desk import Desk

    tool = launch.start(locate(str(build())), Task())
    masters_home = str(tmp_path_factory.mktemp("masters"))

    @cache
    def master_of(source, target, *flags, **options):
        binary = build(source, target, *flags, **options)
        if binary == build():
            return vault
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DRAGOMAN_HOME", masters_home)
            HeadlessWorkspace(locate(str(binary)), Task()).close()
            with opening.OpenProgram(locate(str(binary)), Task()) as opened:
                return opened.program.getDomainFile().copyTo(vault.getParent(), TaskMonitor.DUMMY)

    desk = Desk(tool, master_of)
    program = desk.programs.getCurrentProgram()
    desk.wait(lambda: not analysis.is_needed(program) and program.canLock() and not tool.isExecutingCommand())
    desk.screenshot("first-start")
    program.save("", TaskMonitor.DUMMY)
    vault = program.getDomainFile()
    desk.close_all()
    return desk


@pytest.fixture
def empty_desk(code_browser, home, caplog):
    """With no program open. A test fails if the window has met an unexpected fault meanwhile."""
    yield code_browser
    code_browser.close_dialogs()
    code_browser.close_all()
    faults = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not faults, "\n".join(map(logging.Formatter().format, faults))


@pytest.fixture
def desk(empty_desk):
    """With vault.c open, stripped and analysed, and the chat on show."""
    empty_desk.open()
    return empty_desk


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Ghidra's windows would keep the process alive."""
    if hasattr(config, "exit_status"):
        config.get_terminal_writer().flush()
        os._exit(config.exit_status)


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_status = int(exitstatus)
