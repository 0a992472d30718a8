"""A child process for each open program. It starts on first use, and ends when it has been idle."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from dragoman.engine.projects import locate
from dragoman.errors import InputError
from dragoman.server import wire
from dragoman.server.wire import Message
from dragoman.task import Task
from dragoman.text import one_line

MOST_OPEN = 4
_SECONDS_TO_OBEY = 10  # after a cancellation; then the process is killed


class NoProgram(InputError):
    """None was named, and there is no default."""


class Asker(NamedTuple):
    author: str
    task: Task  # for progress; a job is cancelled by cancelling the coroutine that waits for it


class Setting(NamedTuple):
    """What a program's process starts with, beyond the usual."""

    environment: Mapping[str, str]
    opening: Message


_USUAL = Setting({}, {})


class Programs(Protocol):
    """Where an MCP server's jobs run."""

    async def run(self, program: str, job: str, asker: Asker, /, **arguments: Any) -> Any:
        """`program` is what the client named, or nothing for the default."""


class Child:
    def __init__(self, opening: Message, environment: Mapping[str, str], on_idle: Callable[[Child], None]) -> None:
        self.name = Path(opening["program"]).name
        self.ended = False
        self._on_idle = on_idle
        self._numbers = itertools.count()
        self._jobs: dict[int, tuple[asyncio.Future[Message], Task]] = {}
        self._unsent = [opening]
        self._process: asyncio.subprocess.Process | None = None
        self.life = asyncio.create_task(self._live(environment))

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    async def _live(self, environment: Mapping[str, str]) -> None:
        cause = "stopped"
        try:
            # -P: the working directory may hold anything, and must not be imported from.
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "dragoman.server.worker"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, **environment},
                limit=2 * wire.LONGEST_LINE,
                start_new_session=True,  # a Ctrl+C or kill meant for the client reaches it as a closed pipe
            )
            assert process.stdin and process.stdout
            process.stdin.writelines(map(wire.encoded, self._unsent))
            if self.ended:
                process.stdin.close()
            while (line := await process.stdout.readline()).endswith(b"\n"):
                self._receive(json.loads(line))
            self.ended = True
            cause = f"stopped with status {await process.wait()}"
        except OSError as error:
            cause = f"did not start ({error.strerror})"
        finally:
            self.ended = True
            text = (
                f"The process that had {one_line(self.name)} open {cause}; it may have run out of memory. "
                "What was saved is safe. Call again to start a new one."
            )
            for number in list(self._jobs):
                self._receive({"id": number, "error": text, "kind": "DragomanError"})

    def _receive(self, message: Message) -> None:
        if message["id"] not in self._jobs:
            return
        future, task = self._jobs[message["id"]]
        if wire.relay(message, task):
            return
        del self._jobs[message["id"]]
        if not future.done():
            future.set_result(message)
        if not self._jobs:
            self._on_idle(self)

    def _send(self, message: Message) -> None:
        if self._process is None:
            self._unsent.append(message)
        elif self._process.stdin and not self.ended:
            self._process.stdin.write(wire.encoded(message))

    async def run(self, job: str, asker: Asker, arguments: Message) -> Any:
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        future = loop.create_future()
        self._send({"id": number, "job": job, "author": asker.author, "arguments": arguments})
        self._jobs[number] = future, asker.task
        try:
            return wire.outcome(await future)
        except asyncio.CancelledError:
            self._send({"cancel": number})
            loop.call_later(_SECONDS_TO_OBEY, self._insist, number)
            raise

    def _insist(self, number: int) -> None:
        """Some analysers never look at their monitor. Jobs that are still wanted finish first."""
        if number not in self._jobs or not self._process:
            return
        if any(not future.done() for future, _ in self._jobs.values()):
            asyncio.get_running_loop().call_later(1, self._insist, number)
            return
        self.ended = True
        with suppress(ProcessLookupError):
            self._process.kill()

    def close(self) -> None:
        self.ended = True
        if self._process and self._process.stdin:
            self._process.stdin.close()


class Pool:
    """`default` opens the program that the server was started with: its path, and how it is loaded."""

    def __init__(self, default: Message | None, *, local_model: bool, idle_seconds: float) -> None:
        self._default = default
        self._local_model = local_model
        self._idle_seconds = idle_seconds
        self._used: dict[str, None] = {default["program"]: None} if default else {}
        self._children: dict[str, Child] = {}  # the least recently used first
        self._idle_since: dict[Child, float] = {}
        self._lives: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()
        self._reaper = asyncio.create_task(self._close_idle())

    def path_of(self, program: str) -> str:
        """A program that has been used may be named by its file name alone."""
        if not program:
            choices = list(self._used) or _open_in_windows()
            if self._default or len(choices) == 1:
                return choices[0]
            known = f" Those in use: {', '.join(map(one_line, choices))}" if choices else ""
            raise NoProgram(f"Give `program`: the path of a binary, or project.gpr:/path/in/project.{known}")
        if program in self._used:
            return program
        path = absolute(program)
        named = [used for used in self._used if Path(used).name == program]
        return named[0] if len(named) == 1 and not os.path.lexists(path) else path

    async def run(self, program: str, job: str, asker: Asker, /, **arguments: Any) -> Any:
        return await self.run_with(_USUAL, program, job, asker, **arguments)

    async def run_with(self, setting: Setting, program: str, job: str, asker: Asker, /, **arguments: Any) -> Any:
        path = self.path_of(program) if program or self._used else await asyncio.to_thread(self.path_of, "")
        if path not in self._used:
            await asyncio.to_thread(_check, path)  # a mistyped path takes no process, nor the place of the default
            self._used[path] = None
        key = repr((path, setting))
        while not (child := self._child(key, path, setting)):
            asker.task.progress(f"Waiting, since {MOST_OPEN} other programs are busy")
            self._freed.clear()
            await self._freed.wait()
        return await child.run(job, asker, arguments)

    def _child(self, key: str, path: str, setting: Setting) -> Child | None:
        child = self._children.pop(key, None)
        if child is None or child.ended:
            if len(self._children) >= MOST_OPEN:
                idle = next((key for key, other in self._children.items() if not other.busy), None)
                if idle is None:
                    return None
                self._children.pop(idle).close()
            opening = self._default if self._default and path == self._default["program"] else {"program": path}
            child = Child(
                opening | setting.opening | {"local_model": self._local_model}, setting.environment, self._note_idle
            )
            self._lives.add(child.life)
            child.life.add_done_callback(self._lives.discard)
        self._children[key] = child
        return child

    def _note_idle(self, child: Child) -> None:
        self._idle_since[child] = asyncio.get_running_loop().time()
        self._freed.set()

    async def _close_idle(self) -> None:
        while True:
            await asyncio.sleep(min(self._idle_seconds / 2, 30))
            oldest = asyncio.get_running_loop().time() - self._idle_seconds
            for child, since in list(self._idle_since.items()):
                if child.ended or (since < oldest and not child.busy):
                    child.close()
                    del self._idle_since[child]
            self._children = {key: child for key, child in self._children.items() if not child.ended}

    async def open_default(self, setting: Setting = _USUAL) -> None:
        await self.run_with(setting, "", "open", Asker("", Task()))

    async def close(self) -> None:
        self._reaper.cancel()
        for child in self._children.values():
            child.close()
        await asyncio.gather(*self._lives)


def _check(path: str) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 - never raises
        locate(path)


def _open_in_windows() -> list[str]:
    from dragoman.server.window import open_programs

    return [described["program"] for _, described in open_programs()]


def absolute(program: str, folder: str = "") -> str:
    """Paths as people paste them: quoted, with ~, or as a file: address. A project's own part is left as it is."""
    typed = program.strip().strip("\"'")
    if "\0" in typed:
        raise InputError("A path cannot hold a NUL character.")
    if typed.lower().startswith("file://"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        typed = url2pathname(urlsplit(typed).path)
    return str(Path(folder).absolute() / os.path.expanduser(typed))  # noqa: PTH111 (Path's raises for an unknown user)
