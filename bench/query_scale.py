"""Times every cookbook query of docs/bnql.md on synthetic facts for 100,000 functions.

Usage: python bench/query_scale.py [--functions N] [--keep FOLDER]

The counts for each function are those of stripped OpenSSL: 5 calls, 2 uses of data, 5 constants, 11 arguments,
5 variables and 1 KB of pseudo-C. Blocks and p-code are there only for the functions that an example names.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from dragoman.engine.records import MEMORY_CHUNK
from dragoman.facts.file import FORMAT, Facts
from dragoman.query import indexes
from dragoman.query.run import run_query
from dragoman.search import meaning
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.workspace.base import Workspace

TEXT, RODATA, BSS, EXTERNAL = 0x1000000, 0x10000000, 0x20000000, 0x7001 << 48
STRIDE = 512
IMPORTS = ["memcpy", "free", "strlen", "recv", "strnlen", "system", *(f"import_{n}" for n in range(300))]
NAMED = ["login", "serve", "hash_name", "check_licence", "parse_header", "parse_body"]
WORDS = ["invalid", "licence", "key", "buffer", "socket", "header", "expired", "table", "cipher", "check", "length"]


class SyntheticWorkspace(Workspace):
    """Its facts are complete, so nothing asks it for an engine."""

    def __init__(self, folder: Path, count: int) -> None:
        super().__init__()
        self.facts, self.store = Facts(folder / f"{count}-{FORMAT}.sqlite"), ProgramStore("synthetic")

    def refresh(self, task):
        pass

    def engine(self, task):
        raise AssertionError("a query asked for something that the synthetic facts lack")

    editing = engine

    def close(self):
        self.facts.close()


def fill(facts: Facts, count: int) -> None:
    chance = random.Random(1)
    about = {"name": "synthetic", "format": "ELF", "language": "x86:LE:64:default", "compiler": "gcc", "sha256": ""}
    about |= {"big_endian": False, "pointer_size": 8, "image_base": TEXT, "notes": {}, "analysed": True}
    facts.set_meta("about", json.dumps(about | {"spaces": [["ram"], ["EXTERNAL", False]]}))
    entries = [TEXT + STRIDE * n for n in range(count)]
    names = {entries[count // 2 + n]: name for n, name in enumerate(NAMED)}
    strings, tables = (
        [RODATA + 64 * n for n in range(count)],
        [RODATA + 64 * count + 256 * n for n in range(count // 5)],
    )
    variables = [BSS + 8 * n for n in range(count // 2)]
    spans = {
        ".text": (TEXT, entries[-1] + STRIDE),
        ".rodata": (RODATA, tables[-1] + 256),
        ".bss": (BSS, variables[-1] + 8),
    }
    facts.insert("sections", [(a, b - 1, name, "rx", name != ".bss", 1, None) for name, (a, b) in spans.items()])
    chunks = range(*spans[".rodata"], MEMORY_CHUNK)
    facts.insert("memory", [(at, at + MEMORY_CHUNK - 1, chance.randbytes(MEMORY_CHUNK)) for at in chunks])

    def text() -> str:
        return " ".join(chance.sample(WORDS, 4)) + (" https://example.com" if chance.random() < 0.001 else "")

    facts.insert("globals", [(at, at + 40, "string", None, text()) for at in strings])
    facts.insert("globals", [(at, at + 255, "undefined", None, None) for at in tables])
    facts.insert("globals", [(at, at + 7, "undefined8", None, None) for at in variables])
    facts.insert("symbols", [(BSS, "logins", "", "label", "imported", 1, 0, None)])
    for number, name in enumerate(IMPORTS):
        at = EXTERNAL + number
        facts.insert("functions", [(at, name, "", "imported", name, 0, None, "libc.so.6", 0, "", 0, "", "")])
        facts.insert("symbols", [(at, name, "", "import", "imported", 1, 0, "libc.so.6")])
    for at in entries:
        callees = [EXTERNAL + int(len(IMPORTS) * chance.random() ** 2.5), *chance.choices(entries, k=4)]
        used = [chance.choice(strings), chance.choice(variables)]
        _fill_function(facts, chance, at, names.get(at), callees if chance.random() < 0.95 else [], used)
    for at in names:
        facts.insert("flows", [(at,)])
        facts.insert("blocks", [(at + 16 * n, at, at + 16 * n + 15) for n in range(9)])
        facts.insert("block_edges", [(at, at + 16 * n, at + 16 * n + 16) for n in range(8)])
        facts.insert("pcode", [(at, at + n, "INT_MULT", "") for n in range(99)])
    for number, at in enumerate(tables[: count // 25]):
        is_class = number % 2
        facts.insert("tables", [(at, at if is_class else None)])
        facts.insert("slots", [(at, 8 * n, chance.choice(entries)) for n in range(8)])
        facts.insert("classes", [(at, {1: "Shape", 3: "Tile"}.get(number, f"Class{number}"))] * is_class)
        facts.insert("bases", [(at, tables[number // 4 * 2 + 1])] * is_class)
    facts.insert("types", [("/session", "session", "struct", 40, "")])
    facts.insert("function_types", [(at, "/session") for at in entries[::100]])
    facts.touch("about-stamp", "structure", "details", "derived")


def _fill_function(facts: Facts, chance: random.Random, at: int, name: str | None, callees: list, used: list) -> None:
    source, name, size = "imported" if name else "default", name or f"FUN_{at:08x}", chance.randrange(160, STRIDE)
    sites = [at + 16 * n for n in range(len(callees))]
    facts.insert("functions", [(at, name, "", source, f"int {name}(void)", size, None, None, 0, "", 0, "", "")])
    facts.insert("symbols", [(at, name, "", "function", source, 1, 0, None)])
    facts.insert("ranges", [(at, at, at + size - 1)])
    facts.insert("call_sites", [(site, at, callee, "direct") for site, callee in zip(sites, callees, strict=True)])
    facts.insert("uses", [(at, used[0], at + 3, "data"), (at, used[1], at + 9, chance.choice(["read", "write"]))])
    body = "".join(f"  iVar1 = FUN_{callee:08x}(param_1,uVar2 + {callee % 97});\n" for callee in callees)
    facts.insert("code", [(at, "", f"int {name}(void)\n{{\n{body * 4}}}")])
    facts.insert(
        "variables", [(at, f"local_{n}", "int", 4 if chance.random() < 0.99 else 99, "", None, None) for n in range(5)]
    )
    facts.insert("constants", [(at, at + n, chance.choice([0, 1, 8, chance.getrandbits(32)])) for n in range(5)])
    arguments = [(site, n) for site in sites for n in range(1, 4 if site == at else 3)]
    facts.insert("arguments", [(at, site, n, chance.choice([None, None, 16, used[0]])) for site, n in arguments])
    facts.insert("indirect_calls", [(at, at + 150, None, 8)] * (chance.random() < 0.2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--functions", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="Keep the synthetic facts here, for the next run.")
    options = parser.parse_args()
    reference = (Path(__file__).parents[1] / "docs" / "bnql.md").read_text("utf-8")
    queries = re.findall(r"^[^#\n].*", re.search(r"```bnql\n(.*?)```", reference, re.S)[1], re.M)
    with tempfile.TemporaryDirectory() as home:
        os.environ["DRAGOMAN_HOME"] = home
        workspace = SyntheticWorkspace(options.keep or Path(home), options.functions)
        if not workspace.facts.meta("about"):
            with workspace.facts.transaction():
                fill(workspace.facts, options.functions)
        indexes.add(workspace, "Parsers", "bench", "/function/limit(1000)", [], {}, Task())
        meaning.prepare(workspace, Task())  # as `dragoman analyze` does
        print("  first   again     rows  query")
        slowest = 0.0
        for query in queries:
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                result = run_query(workspace, query, Task())
                seconds.append(time.perf_counter() - start)
            slowest = max(slowest, *seconds)
            print(f"{seconds[0]:7.3f} {seconds[1]:7.3f} {result.total:8,}  {query}", flush=True)
        workspace.close()
    sys.exit(f"The slowest query took {slowest:.2f} s." if slowest >= 1 else 0)


if __name__ == "__main__":
    main()
