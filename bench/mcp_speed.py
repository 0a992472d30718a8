"""Times calls through the official MCP client: python bench/mcp_speed.py PROGRAM

It works on a copy of the program's project with new facts, so that a first decompilation really is one.
"""

import asyncio
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from dragoman.engine.projects import locate
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace
from mcp import Client, StdioServerParameters

SAMPLE = 60
WORDS = ("error", "table", "memory", "invalid", "file", "too many", "%s", "key", "read", "not found")


def server(home, *arguments):
    command = ["-m", "dragoman", "mcp", *arguments]
    return StdioServerParameters(command=sys.executable, args=command, env=os.environ | {"DRAGOMAN_HOME": home})


async def timed(client, name, arguments):
    started = time.perf_counter()
    reply = await client.call_tool(name, arguments)
    assert not reply.is_error, reply.content[0].text
    return 1000 * (time.perf_counter() - started)


async def row(title, client, calls):
    times = sorted([await timed(client, *call) for call in calls])
    print(f"  {title:30} median {statistics.median(times):7.2f} ms   90% {times[len(times) * 9 // 10]:7.2f} ms")


def own_calls(functions):
    return {
        "decompile": [("get_function", {"target": at}) for at in functions],
        "references": [
            ("search_binary", {"query": f"/function[@address == {at}]/called-by::function"}) for at in functions
        ],
        "strings": [("search_program", {"text": word, "mode": "literal", "scope": ["strings"]}) for word in WORDS * 3],
        "strings in BNQL": [("search_binary", {"query": f"/string[@value ~= '{word}']"}) for word in WORDS * 3],
    }


def ghidra_calls(functions):
    return {
        "decompile": [("ghidra", {"action": "decompile", "address": at}) for at in functions],
        "references": [("ghidra", {"action": "references", "address": at, "direction": "to"}) for at in functions],
        "strings": [("ghidra", {"action": "strings", "query": word, "limit": 40}) for word in WORDS * 3],
    }


async def measure(home, program, profile, calls, first):
    print(f"--profile {profile}")
    async with Client(server(home, program, "--profile", profile)) as client:
        warm_up, *decompile = calls.pop("decompile")
        await timed(client, *warm_up)
        await row("first decompile", client, decompile)
        await row("the same function again", client, decompile)
        for title, rest in calls.items():
            await row(title, client, rest)
    starts = []
    for _ in range(5):
        started = time.perf_counter()
        async with Client(server(home, program, "--profile", profile)) as client:
            await timed(client, *first)
            starts.append(time.perf_counter() - started)
    print(f"  {'start to first answer':30} median {statistics.median(starts):7.2f} s")


def main(program):
    workspace = HeadlessWorkspace(locate(program), Task())
    sql = "SELECT address FROM functions WHERE library IS NULL AND thunk IS NULL"
    chosen = random.Random(1).sample(workspace.facts.column(sql), SAMPLE + 1)
    functions, folder = [workspace.facts.addresses.format(at) for at in chosen], workspace.location.project.parent
    workspace.close()
    for profile, make in (("tools", own_calls), ("ghidra", ghidra_calls)):
        with tempfile.TemporaryDirectory() as home:
            shutil.copytree(folder, Path(home, "projects", folder.name))
            calls = make(functions)
            asyncio.run(measure(home, program, profile, calls, calls["decompile"][0]))


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).absolute()))
