import pytest
from support.depot import Depot


@pytest.fixture
def open_depot(open_program):
    return lambda target="elf": Depot(open_program("depot.c", target, "-UNDEBUG"))


@pytest.fixture
def saving_depot(open_depot):
    return open_depot()


@pytest.fixture
def depot(open_depot, monkeypatch):
    """It is never saved, as in the window, so Ghidra's undo history stays."""
    opened = open_depot()
    from dragoman.engine.java.opening import OpenProgram

    monkeypatch.setattr(OpenProgram, "save", lambda self, task: None)
    return opened
