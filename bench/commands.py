"""Times commands and tools from the shell, each as a whole process: python bench/commands.py PROGRAM

Each runs twice in a new home, since the first run may have to derive something.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(*words: object) -> tuple[float, str]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "dragoman", *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{words}: {done.stderr}"
    return time.perf_counter() - started, done.stdout


def commands(program: str, scratch: Path) -> dict[str, list[object]]:
    functions = json.loads(run("query", program, "/function[not @thunk and @callers > 2]/sort(@size, desc)")[1])
    at = functions[len(functions) // 10]["address"]

    def tool(name: str, /, **arguments: object) -> dict[str, list[object]]:
        return {f"tool {name}": ["tool", program, name, json.dumps(arguments)]}

    return {
        "query": ["query", program, f"/function[@address == {at}]/called-by{{3}}::function"],
        "search": ["search", program, "compute a checksum"],
        "search --regex": ["search", program, r"memcpy\(.*,0x\w+\)", "--regex"],
        "search --like": ["search", program, at, "--like"],
        **tool("get_function", target=at),
        **tool("get_data_dump", address=at),
        **tool("get_call_graph", target=at),
        **tool("run_script", code="len(query('/function'))"),
        **tool("search_tool_library", query="find encoded strings"),
        **tool("manage_notebook", action="add", text=f"[function:{at}] matters"),
        **tool("manage_binary_index", action="add", name="Large", query="/function[@size > 500]"),
        "triage": ["triage", program],
        **tool("trace_data_flow", target=at),
        **tool("decode_strings", comment=False),
        **tool("emulate_function", target=at, args=["buffer:64"] * 4),
        **tool("edit_binary", edits=[{"op": "rename", "target": at, "value": "timed"}]),
        "edits show": ["edits", "show", program, "--all"],
        "edits apply": ["edits", "apply", program, "--all"],
        **{
            f"export {kind}": ["export", program, "--format", kind, "-o", scratch / kind]
            for kind in ("report", "evidence", "archive")
        },
    }


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRAGOMAN_HOME"] = str(Path(scratch, "home"))

        def twice(label: str, words: list[object]) -> None:
            print(f"| `{label}` | {run(*words)[0]:.2f} s | {run(*words)[0]:.2f} s |", flush=True)

        twice("analyze", ["analyze", program])
        for label, words in commands(program, Path(scratch)).items():
            twice(label, words)


if __name__ == "__main__":
    main(*sys.argv[1:])
