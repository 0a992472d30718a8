import re

import pytest
from dragoman.engine.projects import locate
from dragoman.search.run import search
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace
from support.programs import SOURCES, build


class Clues:
    """fixtures/clues.c, stripped, with the names that its functions had."""

    def __init__(self, target):
        self.workspace = HeadlessWorkspace(locate(str(build("clues.c", target))), Task())
        self.workspace.need_all_details(Task())
        self.facts = self.workspace.facts
        (mark,) = self.search("12 70 ec d1 12 70 ec d1", "bytes")["rows"]
        size, start = self.facts.about["pointer_size"], int(mark["address"], 16) + 8
        names = re.findall(r"X\((\w+)\) ?", (SOURCES / "clues.c").read_text().partition("#define ALL(X)")[2])
        self.at = {
            name: hex(int.from_bytes(self.facts.read(start + size * index, size), "little"))
            for index, name in enumerate(names)
        }

    def search(self, text, mode="meaning", *scopes, limit=1000):
        return search(self.workspace, text, mode, scopes, limit, Task())


@pytest.fixture(scope="session")
def clues(jvm):
    """Shared, so no test may change the program."""
    opened = Clues("elf")
    yield opened
    opened.workspace.close()


@pytest.fixture
def windows_clues(jvm):
    opened = Clues("pe")
    yield opened
    opened.workspace.close()
