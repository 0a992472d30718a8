import functools

import pytest
from support.programs import build
from support.queries import Reader


@pytest.fixture(scope="session")
def reader(jvm):
    """`reader(binary)` analyses it once for the run. Tests must not change it."""
    opened = []

    @functools.cache
    def read(binary):
        opened.append(Reader(binary))
        return opened[-1]

    yield read
    for program in opened:
        program.workspace.close()


@pytest.fixture(scope="session")
def courier(reader):
    """With symbols and types, and with one index."""
    program = reader(build("courier.c", "elf", "-gdwarf-4", strip=False))
    program.tool("manage_binary_index", action="add", name="Parsers", query="/function[@name ~= '^parse_']")
    program.tool("manage_binary_index", action="add", name="Parsers", targets=["parse_body"], metadata={"risk": 9})
    return program


@pytest.fixture(scope="session")
def shapes(reader):
    return reader(build("shapes.cpp", "elf"))
