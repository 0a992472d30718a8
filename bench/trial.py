"""What every contender is asked, and how a call is timed."""

import random
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import programs
import psutil
from mcp import Client
from questions import Question

Figures = dict[str, float]

FUNCTIONS = 60
# What an analyst might type about any program.
STRINGS = ("error", "cannot", "memory", "table", "invalid", "no such text")
NAMES = ("open", "mem", "str", "read", "FUN_0041", "no_such_name")
LITERALS = ("memcpy", "0x7fffffff", "out of memory", "switch(", "strlen(param_1)", "no such text")
REGEXES = (r"mem(cpy|move)\(.*,0x[0-9a-f]+\)", r"\w+ << 0x18", r"if \(\w+ == 0x2f\)", r"\bfree\(\w+\);")
CONSTANTS = ("0x7fffffff", "0x400", "1000", "0xdeadbeef")
ROUNDS = 3


@dataclass
class Trial:
    binary: Path
    folder: Path  # empty at first
    questions: list[Question]

    @property
    def functions(self) -> list[str]:
        """Among those that are called, since on Ghidra 12.2 the peer lacks many of the others."""
        named = programs.symbols(self.binary)
        whole = {min(places) for name, places in named.items() if len(places) == 1 and name[0] != "_"}
        return list(map(hex, random.Random(4).sample(sorted(whole & programs.called(self.binary)), FUNCTIONS)))

    def scratch(self, name: str) -> Path:
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name


async def call(client: Client, tool: str, **arguments: Any) -> Any:
    result = await client.call_tool(tool, arguments, read_timeout_seconds=3600)
    if result.is_error:
        raise RuntimeError(f"{tool} failed: {result.content[0].text}")
    return result.structured_content


async def timed(client: Client, tool: str, calls: Iterable[dict[str, Any]]) -> float:
    """The median, in seconds."""
    times = []
    for arguments in calls:
        started = time.perf_counter()
        await call(client, tool, **arguments)
        times.append(time.perf_counter() - started)
    return median(times)


def servers_megabytes() -> float:
    """All that this process has started, with JVMs and decompilers."""
    return sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)) / 1e6


async def schema_bytes(client: Client) -> int:
    """As a model is sent them: names, descriptions and input schemas."""
    tools = (await client.list_tools()).tools
    return sum(len(tool.model_dump_json(include={"name", "description", "input_schema"})) for tool in tools)
