import pytest


@pytest.fixture
def builds(open_program):
    return open_program("server.c"), open_program("server.c", "elf", "-DNEW")
