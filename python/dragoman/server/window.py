"""A program that is open in a window, as another process sees it through the live endpoint."""

import json
import socket
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from dragoman.engine.projects import ProgramLocation
from dragoman.engine.records import Argument, FunctionDetails, Variable
from dragoman.errors import DragomanError
from dragoman.facts.file import Facts
from dragoman.server import discovery, wire
from dragoman.server.discovery import Endpoint
from dragoman.server.wire import Message
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.tools.call import Call
from dragoman.workspace.base import Workspace

if TYPE_CHECKING:
    from http.client import HTTPResponse

_SECONDS_TO_LIST = 3
_SECONDS_OF_SILENCE = 30 * discovery.HEARTBEAT_SECONDS


class _Unreachable(DragomanError):
    def __init__(self) -> None:
        super().__init__(
            "The Ghidra window that has this program has stopped answering, or switched its endpoint off. "
            "Try again, which reads the program as it was last saved."
        )


@contextmanager
def _response(endpoint: Endpoint, path: str, body: bytes | None, seconds: int, task: Task) -> Iterator[HTTPResponse]:
    """http.client loads quickly, and knows nothing of the proxy settings that would send the token elsewhere."""
    from http.client import HTTPConnection, HTTPException

    try:
        with closing(HTTPConnection("127.0.0.1", endpoint.port, timeout=seconds)) as connection:
            connection.request("POST" if body else "GET", path, body, {"Authorization": f"Bearer {endpoint.token}"})
            line = connection.sock

            def hang_up() -> None:
                with suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)

            with task.interrupting(hang_up), connection.getresponse() as response:
                if response.status != 200:
                    raise _Unreachable
                yield response
    except OSError, HTTPException, json.JSONDecodeError:
        task.check()
        raise _Unreachable from None


def open_programs() -> list[tuple[Endpoint, Message]]:
    """The saved programs of every window that answers."""
    found = []
    for endpoint in discovery.endpoints():
        with suppress(_Unreachable), _response(endpoint, "/programs", None, _SECONDS_TO_LIST, Task()) as response:
            found += [(endpoint, program) for program in json.load(response) if "facts" in program]
    return found


class WindowProgram:
    def __init__(self, endpoint: Endpoint, described: Message) -> None:
        self._endpoint = endpoint
        self.facts_path, self.file_id = Path(described["facts"]), described["file_id"]

    @classmethod
    def at(cls, location: ProgramLocation) -> WindowProgram | None:
        if not (location.project.with_suffix(".lock").exists() and (programs := open_programs())):
            return None
        saved = location.saved()
        wanted = str(location.project.resolve()), saved and saved.file_id
        return next((cls(*found) for found in programs if (found[1]["project"], found[1]["file_id"]) == wanted), None)

    def run(self, job: str, task: Task, arguments: Message, **caller: Any) -> Any:
        """`caller` has its `author` and `chat`, and whether the answer is `shared` with a model of unknown place."""
        request = {"facts": str(self.facts_path), "job": job, "arguments": arguments, "author": "analyst"} | caller
        with _response(self._endpoint, "/job", wire.encoded(request), _SECONDS_OF_SILENCE, task) as response:
            for line in response:
                if line.strip() and not wire.relay(message := json.loads(line), task):
                    return wire.outcome(message)
        task.check()
        raise _Unreachable


class WindowWorkspace(Workspace):
    """It reads the window's own facts, unsaved changes included, and has the window do whatever needs Ghidra."""

    location: ProgramLocation

    def __init__(self, location: ProgramLocation, program: WindowProgram, task: Task) -> None:
        super().__init__()
        self.location, self.program = location, program
        self.refresh(task)
        self.facts = Facts(program.facts_path)
        self.store = ProgramStore(program.file_id)

    def refresh(self, task: Task) -> None:
        self._notes: list[str] = self.program.run("open", task, {})

    def notes(self) -> list[str]:
        return self._notes

    def run_tool(self, call: Call, name: str, arguments: Any) -> dict[str, Any]:
        """The registry hands over each call of a built-in tool."""
        wanted = {"name": name, "arguments": arguments}
        done = self.program.run("tool", call.task, wanted, author=call.author, chat=call.chat)
        call.proposals += [row["id"] for row in done["proposals"]]
        return done["result"]

    def code(self, function: int, task: Task) -> FunctionDetails:
        found = FunctionDetails(**self.program.run("code", task, {"function": function}))
        found.variables = [Variable(*variable) for variable in found.variables]
        found.arguments = [Argument(*argument) for argument in found.arguments]
        return found

    def fill_details(self, functions: list[int], task: Task, workers: int = 0) -> None:
        if functions:
            self.program.run("fill_details", task, {"functions": functions})

    def fill_instructions(self, task: Task) -> None:
        self.program.run("fill_instructions", task, {})

    def fill_flows(self, functions: Iterable[int], task: Task) -> None:
        self.program.run("fill_flows", task, {"functions": list(functions)})

    def engine(self, task: Task) -> NoReturn:
        raise DragomanError(
            "The program is open in a Ghidra window. Do this there, or close the project and try again."
        )

    def editing(self, task: Task) -> NoReturn:
        self.engine(task)

    def close(self) -> None:
        self.facts.close()
        self.store.close()


def open_workspace(location: ProgramLocation, task: Task) -> Workspace:
    """The live program if a window offers it, and otherwise the saved one."""
    if program := WindowProgram.at(location):
        return WindowWorkspace(location, program, task)
    from dragoman.workspace.headless import HeadlessWorkspace

    return HeadlessWorkspace(location, task)
