"""Times the ingest of a synthetic export, and some questions about it: python bench/ingest.py [RECORDS]."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

BASE = 0xFFFF800000000000


def records(count: int) -> Iterator[dict]:
    """Of 20 records, 5 are entities, 10 are edges and 3 are events; then one piece of evidence and one claim."""
    chance, functions = random.Random(1), count // 4
    yield {"record": "build", "label": "synthetic", "sha256": "5" * 64, "image_base": hex(BASE)}
    yield {"record": "capture", "capture_id": "run", "scenario": "synthetic"}
    for group in range(count // 20):
        for number in range(group * 5, group * 5 + 5):
            at = BASE + number * 64
            named = {"name": f"function_{chance.getrandbits(32):x}", "signature": "int f(void *, int)", "size": 64}
            yield {"record": "entity", "kind": "function", "stable_key": f"fn:{at:#x}", "address": hex(at)} | named
            for site in (8, 16):
                callee = BASE + chance.randrange(functions) * 64
                sites = {"source_address": hex(at + site), "target_address": hex(callee)}
                yield {"record": "edge", "kind": "call", "source": f"fn:{at:#x}", "target": f"fn:{callee:#x}"} | sites
        for ordinal in range(group * 3, group * 3 + 3):
            event = {"source": "hooks", "kind": "function_enter", "name": "traced", "fields": {"length": ordinal}}
            when = {"ordinal": ordinal, "ts_utc": "2026-01-01T00:00:00.000Z", "address": hex(callee)}
            yield {"record": "event", "capture_id": "run"} | event | when
        key, uid = f"fn:{at:#x}", f"evidence-{group}"
        seen = {"source": "synthetic", "source_ref": key, "summary": "It compares a length.", "entities": [key]}
        yield {"record": "evidence", "evidence_id": uid} | seen
        yield {"record": "claim", "subject": key, "predicate": "limit", "object": group, "evidence_ids": [uid]}


def write(file: Path, count: int) -> None:
    with file.open("w") as stream:
        for record in records(count):
            stream.write(json.dumps({"format": "hexwitness-jsonl-v1", "build_id": "synthetic"} | record) + "\n")


def timed(label: str, *arguments: str) -> None:
    started = time.perf_counter()
    command = [sys.executable, "-m", "dragoman", "evidence", *arguments, "--json"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{label:16} {seconds:6.2f} s {processor:6.2f} s of processor {usage.ru_maxrss >> 10:5} MB", flush=True)


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRAGOMAN_HOME"] = folder
        write(file := Path(folder, "synthetic.jsonl"), count)
        print(f"{count:,} records, {file.stat().st_size >> 20} MB")
        timed("ingest", "ingest", str(file))
        target = hex(BASE + 4 * 64)
        for question in (["explain", target], ["reach", target], ["search", "abcde"], ["contradictions"], ["status"]):
            timed(question[0], *question)


if __name__ == "__main__":
    main()
