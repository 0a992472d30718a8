"""Measures pyghidra-mcp, from PyPI, in an environment of its own."""

import asyncio
import os
import shutil
import subprocess
import time
from pathlib import Path

import trial
from mcp import Client, StdioServerParameters, stdio_client
from questions import TOP
from trial import Figures, Trial, call, timed

# Later tokenizers and JPype break it.
REQUIREMENTS = ("pyghidra-mcp==0.2.7", "tokenizers<0.23", "jpype1==1.7.1")
PYTHON = os.environ.get("PEER_PYTHON", "python3.14")  # that JPype has no build for 3.15
MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_FILES = (
    "config.json", "onnx/model.onnx", "special_tokens_map.json", "tokenizer_config.json", "tokenizer.json", "vocab.txt"
)  # fmt: skip


def install(folder: Path) -> Path:
    """The folder is also its home, where Chroma looks for its embedding model."""
    python, model = folder / "bin" / "python", folder / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx"
    if not (folder / "bin" / "pyghidra-mcp").exists():
        subprocess.run([PYTHON, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS], check=True)
    model.mkdir(parents=True, exist_ok=True)
    for name in MODEL_FILES:
        if not (model / Path(name).name).exists():
            download = f"import huggingface_hub as hub; print(hub.hf_hub_download({MODEL!r}, {name!r}))"
            shutil.copy(subprocess.check_output([python, "-c", download], text=True).strip(), model)
    return folder


async def measure(asked: Trial, home: Path) -> Figures:
    server = StdioServerParameters(
        command=str(home / "bin" / "pyghidra-mcp"),
        args=["--no-symbols", "--wait-for-analysis", "--project-path", str(asked.scratch("peer")), str(asked.binary)],
        env={**os.environ, "HOME": str(home), "ANONYMIZED_TELEMETRY": "False"},
    )
    functions, started = asked.functions, time.perf_counter()
    with (asked.folder / "peer.log").open("w") as log:
        async with Client(stdio_client(server, log), mode="legacy") as client:
            program = await _once(client, "analysis_complete")
            analysed, binary = time.perf_counter(), {"binary_name": program["name"]}
            await call(client, "list_imports", **binary, limit=1)  # its indexing starts with the first call
            await _once(client, "code_indexed")
            indexing = time.perf_counter() - analysed
            await _once(client, "strings_indexed")
            figures = {"analyse": analysed - started, "first_meaning": indexing, "all_code": indexing}
            return figures | await _calls(client, asked, binary, functions)


async def _once(client: Client, state: str) -> dict:
    while True:
        listed = (await call(client, "list_project_binaries"))["programs"]
        if listed and listed[0][state]:
            return listed[0]
        await asyncio.sleep(0.5)


async def _calls(client: Client, asked: Trial, binary: dict[str, str], functions: list[str]) -> Figures:
    def queries(texts: tuple[str, ...], **more: object) -> list[dict]:
        return [binary | {"query": text, "limit": TOP} | more for text in texts] * trial.ROUNDS

    targets = [binary | {"name_or_address": address} for address in functions]
    questions = queries(tuple(question.text for question in asked.questions), include_full_code=False)
    hits = 0
    for question, arguments in zip(asked.questions, questions, strict=False):
        names = [row["function_name"] for row in (await call(client, "search_code", **arguments))["results"]]
        hits += any(int(name.rpartition("-")[2], 16) in question.answers for name in names if "EXTERNAL" not in name)
    return {
        "decompile": await timed(client, "decompile_function", targets),
        "decompile_again": await timed(client, "decompile_function", targets),
        "references": await timed(client, "list_xrefs", targets),
        "strings": await timed(client, "search_strings", queries(trial.STRINGS)),
        "names": await timed(client, "search_symbols_by_name", queries(trial.NAMES)),
        "literal": await timed(
            client, "search_code", queries(trial.LITERALS, search_mode="literal", include_full_code=False)
        ),
        "meaning": await timed(client, "search_code", questions[: len(asked.questions)]),
        "hits": hits,
        "schemas": await trial.schema_bytes(client),
        "memory": trial.servers_megabytes(),
    }
