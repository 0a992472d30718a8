"""Measures Dragoman through the official MCP client, and from the shell."""

import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import median

import trial
from mcp import Client, StdioServerParameters, stdio_client
from questions import TOP
from trial import Figures, Trial, call, timed

DRAGOMAN = [sys.executable, "-m", "dragoman"]


def _environment(asked: Trial) -> dict[str, str]:
    return {**os.environ, "DRAGOMAN_HOME": str(asked.scratch("ours"))}


@asynccontextmanager
async def _serving(asked: Trial) -> AsyncIterator[Client]:
    command, *arguments = *DRAGOMAN, "mcp", str(asked.binary)
    server = StdioServerParameters(command=command, args=arguments, env=_environment(asked))
    with (asked.folder / "ours.log").open("a") as log:
        async with Client(stdio_client(server, log)) as client:
            yield client


async def measure(asked: Trial) -> Figures:
    functions = asked.functions
    targets = [{"target": address} for address in functions]
    started = time.perf_counter()
    async with _serving(asked) as client:
        await call(client, "get_program_summary")
        analysed = time.perf_counter()
        figures = {"analyse": analysed - started}
        # Nothing else has been decompiled yet, so the decompiler is cold.
        figures["decompile"] = await timed(client, "get_function", targets)
        figures["first_meaning"] = await timed(client, "search_program", [{"text": asked.questions[0].text}])
        await call(client, "search_program", text=trial.LITERALS[0], mode="literal")
        figures["all_code"] = time.perf_counter() - analysed
        figures["hits"] = await _hits(client, asked)
        figures["decompile_again"] = await timed(client, "get_function", targets)
        figures |= await _searches(client, asked, functions)
        figures |= {"schemas": await trial.schema_bytes(client), "memory": trial.servers_megabytes()}
    return figures | await _cold_starts(asked, functions)


async def _hits(client: Client, asked: Trial) -> int:
    hits = 0
    for question in asked.questions:
        rows = (await call(client, "search_program", text=question.text, limit=TOP))["rows"]
        hits += any(int(row["address"], 16) in question.answers for row in rows)
    return hits


async def _searches(client: Client, asked: Trial, functions: list[str]) -> Figures:
    async def search(texts: tuple[str, ...], **more: str) -> float:
        return await timed(
            client, "search_program", [{"text": text, "limit": TOP} | more for text in texts] * trial.ROUNDS
        )

    async def query(form: str, values: tuple[str, ...] | list[str]) -> float:
        return await timed(client, "search_binary", [{"query": form.format(value)} for value in values])

    return {
        "references": await query("/function[@address == {}]/referenced-by::*", functions),
        "strings": await search(trial.STRINGS, mode="literal", scope="strings"),
        "names": await search(trial.NAMES, mode="literal", scope="names"),
        "literal": await search(trial.LITERALS, mode="literal", scope="code"),
        "regex": await search(trial.REGEXES, mode="regex", scope="code"),
        "constant": await query("/constant[@value == {}]", trial.CONSTANTS * trial.ROUNDS),
        "meaning": await search(tuple(question.text for question in asked.questions)),
    }


async def _cold_starts(asked: Trial, functions: list[str]) -> Figures:
    def shell(*arguments: str) -> float:
        started = time.perf_counter()
        subprocess.run([*DRAGOMAN, *arguments], env=_environment(asked), check=True, capture_output=True)
        return time.perf_counter() - started

    binary, starts = str(asked.binary), []
    for address in functions[: trial.ROUNDS]:
        started = time.perf_counter()
        async with _serving(asked) as client:
            await call(client, "get_function", target=address)
            starts.append(time.perf_counter() - started)
    return {
        "shell_read": median(shell("tool", binary, "get_function", f'{{"target": "{at}"}}') for at in functions[:5]),
        "shell_search": median(shell("search", binary, question.text) for question in asked.questions[:5]),
        "mcp_start": median(starts),
    }
