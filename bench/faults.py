"""Interrupts real commands at random moments, and checks that nothing stored is lost and the next command works.

Each round pairs a fault with a chat, a batch of edits, indexing or an ingest. It needs Linux.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ingest
import psutil

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

from support.model_server import ModelServer, call, say

DRAGOMAN = [sys.executable, "-m", "dragoman"]
RECORDS = 40_000
Words = list[object]


def run(*words: object) -> Any:
    done = subprocess.run([*DRAGOMAN, *map(str, words), "--json"], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{words}: {done.stderr}"
    return json.loads(done.stdout)


class Work:
    """Each kind yields a command to be disturbed, and then checks what that left."""

    def __init__(self, program: Path, home: Path, scratch: Path, model: ModelServer) -> None:
        self.program, self.home, self.scratch, self.model = program, home, scratch, model
        self.numbers = itertools.count(1)
        run("analyze", program)
        self.functions = [row["address"] for row in run("query", program, "/function[@name ~= '^FUN_']")][:20]
        self.code = self._decompiled()

    def _decompiled(self) -> set[str]:
        return {row["address"] for row in run("search", self.program, "{", "--literal", "--limit", 100_000)}

    def _messages(self) -> dict[int, Any]:
        chats = [run("chats", "show", self.program, chat["id"]) for chat in run("chats", "list", self.program)[:3]]
        return {message["id"]: message for chat in chats for message in chat["messages"]}

    @contextmanager
    def chat(self) -> Iterator[Words]:
        question, before = f"Question {next(self.numbers)}?", self._messages()
        self.model.requests.clear()
        yield ["ask", self.program, question]
        after = self._messages()
        assert all(after[key] == before[key] for key in before if key in after), "an old message changed"
        assert not before or max(before) in after, "an old message is gone"
        sent = [message for request in self.model.requests[-1:] for message in request["messages"][1:]]
        assert len([key for key in after if key not in before]) >= len(sent), "the model saw what was not stored"
        assert run("ask", self.program, "And now?")["status"] == "complete"

    @contextmanager
    def edits(self) -> Iterator[Words]:
        prefix = f"round{next(self.numbers)}_"
        edits = [{"op": "rename", "target": at, "value": prefix + at} for at in self.functions]
        ids = [row["id"] for row in run("tool", self.program, "edit_binary", json.dumps({"edits": edits}))["proposals"]]

        def state() -> tuple[set[str], int]:
            statuses = {row["status"] for row in run("edits", "list", self.program) if row["id"] in ids}
            return statuses, len(run("query", self.program, f"/function[@name ~= '^{prefix}']"))

        yield ["edits", "apply", self.program, *ids]
        if state() == ({"pending"}, 0):
            run("edits", "apply", self.program, *ids)
        assert state() == ({"applied"}, len(ids)), state()

    @contextmanager
    def indexing(self) -> Iterator[Words]:
        shutil.rmtree(self.home / "facts")
        yield ["analyze", self.program]
        assert self._decompiled() == self.code, "some pseudo-C is missing"
        assert run("search", self.program, "print an error")

    @contextmanager
    def ingest(self) -> Iterator[Words]:
        number, file = next(self.numbers), self.scratch / "records.jsonl"
        ingest.write(file, RECORDS)
        file.write_text(file.read_text().replace("synthetic", f"build{number}").replace("5" * 64, f"{number:064x}"))
        before = run("evidence", "status")["entities"]
        yield ["evidence", "ingest", file]
        assert run("evidence", "status")["entities"] in (before, before + RECORDS // 4), "half of a file was imported"
        run("evidence", "ingest", file)
        assert run("evidence", "status")["entities"] == before + RECORDS // 4
        run("evidence", "forget", f"build{number}")


class Faults:
    """Each runs a command under its fault. `seconds` is how long that takes undisturbed."""

    def __init__(self, home: Path, seed: int) -> None:
        self.home, self.chance = home, random.Random(seed)

    def none(self, words: Words, seconds: float, meanwhile: Callable[[int], None] = lambda _: None) -> int:
        with tempfile.TemporaryFile("w+") as log:
            command = [*DRAGOMAN, *map(str, words)]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, start_new_session=True)
            with suppress(subprocess.TimeoutExpired):
                process.wait(self.chance.uniform(0, seconds))
            if process.poll() is None:
                meanwhile(process.pid)
            status = process.wait(600)
            log.seek(0)
            said = log.read()
        assert "Traceback" not in said, said
        assert status != 1 or "dragoman: " in said, said
        if status == 1:
            print(f"    {said.strip().splitlines()[-1]}")
        return status

    def kill(self, words: Words, seconds: float) -> int:
        return self.none(words, seconds, lambda group: os.killpg(group, signal.SIGKILL))

    def decompiler(self, words: Words, seconds: float) -> int:
        def kill_decompilers(parent: int) -> None:
            with suppress(psutil.NoSuchProcess):
                command = psutil.Process(parent)
                while command.status() != psutil.STATUS_ZOMBIE:
                    if found := [child for child in command.children() if child.name() == "decompile"]:
                        time.sleep(self.chance.uniform(0, 0.5))
                        self.chance.choice(found).kill()
                        break
                    time.sleep(0.01)

        status = self.none(words, seconds / 2, kill_decompilers)
        assert status == 0, "it did not outlive its decompiler"
        return status

    def facts(self, words: Words, seconds: float) -> int:
        for file in (self.home / "facts").rglob("*"):
            if file.is_file() and (size := file.stat().st_size):
                with file.open("r+b") as stream:
                    for _ in range(20):
                        stream.seek(self.chance.randrange(size) & -4096)
                        stream.write(self.chance.randbytes(min(size, 4096)))
        status = self.none(words, seconds)
        assert status == 0, "it did not heal the facts"
        return status

    def disk(self, words: Words, seconds: float) -> int:
        ballast, spare = self.home / "ballast", int(2 ** self.chance.uniform(10, 23))
        with ballast.open("wb") as stream:
            os.posix_fallocate(stream.fileno(), 0, shutil.disk_usage(self.home).free - spare)
        try:
            return self.none(words, seconds)
        finally:
            ballast.unlink()


def reply(work: Work, request: Any) -> Any:
    """Two slow rounds of tool calls, then an answer."""
    rounds = sum(message["role"] == "tool" for message in request["messages"])
    if rounds < 2:
        return call("get_function", {"target": work.functions[rounds]}, text="Looking. " * 20, delay=0.02)
    return say("It is a function. " * 20, delay=0.02)


def main() -> None:
    kinds, faults = ("chat", "edits", "indexing", "ingest"), ("kill", "decompiler", "facts", "disk")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a small stripped program")
    parser.add_argument("fault", choices=faults)
    parser.add_argument("--work", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="for `disk`: a small file system of its own, which is filled")
    given = parser.parse_args()
    if given.fault == "disk" and not (given.folder and shutil.disk_usage(given.folder).total < 1 << 30):
        parser.error("`disk` fills the file system of --folder, so name one of under 1 GiB, such as a tmpfs")
    with (
        tempfile.TemporaryDirectory(dir=given.folder) as home,
        tempfile.TemporaryDirectory() as scratch,
        ModelServer(otherwise=lambda request: reply(work, request)) as model,
    ):
        os.environ |= model.env | {"DRAGOMAN_HOME": home}
        work, cause = Work(given.program, Path(home), Path(scratch), model), Faults(Path(home), given.seed)
        seconds, outcomes = {}, Counter()
        for kind in given.work:
            with getattr(work, kind)() as words:
                started = time.perf_counter()
                assert cause.none(words, 0) == 0
                seconds[kind] = time.perf_counter() - started
        kinds_in_turn = itertools.cycle(given.work)
        while outcomes.total() < given.rounds:
            with getattr(work, kind := next(kinds_in_turn))() as words:
                status = getattr(cause, given.fault)(words, seconds[kind])
            if given.fault == "kill" and status == 0:  # it was over before its moment came
                seconds[kind] *= 0.7
                continue
            outcomes[kind, "finished" if status == 0 else "killed" if status < 0 else "refused"] += 1
            print(f"{kind}: exit status {status}, nothing lost", flush=True)
        print(", ".join(f"{kind} {outcome} {count}" for (kind, outcome), count in sorted(outcomes.items())))


if __name__ == "__main__":
    main()
