"""The official MCP client, for tests that are not async."""

import json
import os
import sys
from contextlib import contextmanager
from functools import partial

import mcp_types
from anyio.from_thread import start_blocking_portal
from dragoman.server import jobs, wire
from dragoman.task import Task
from dragoman.tools.call import Call
from mcp import Client, StdioServerParameters


def command(*arguments):
    arguments = ["-m", "dragoman", "mcp", *map(str, arguments)]
    return StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))


class InThisProcess:
    """In place of the pool of child processes, each of which would start a Ghidra of its own."""

    def __init__(self, workspace):
        self.workspace = workspace

    async def run(self, program, job, asker, /, **arguments):
        call = Call(self.workspace, Task(), asker.author)
        return wire.outcome(json.loads(wire.answer(lambda: jobs.JOBS[job](call, **arguments))))

    async def run_with(self, setting, program, job, asker, /, **arguments):
        return await self.run(program, job, asker, **arguments)


class Connected:
    def __init__(self, portal, client, questions):
        self.portal, self.client, self.questions = portal, client, questions

    def request(self, method, *arguments):
        return self.portal.call(getattr(self.client, method), *arguments)

    def begin(self, name, arguments, on_progress):
        """A future, which cancels the call when it is cancelled."""

        async def progress(done, total, message):
            on_progress(done, message)

        return self.portal.start_task_soon(partial(self.client.call_tool, name, arguments, progress_callback=progress))

    def call(self, name, /, **arguments):
        return self.request("call_tool", name, arguments)

    def result(self, name, /, **arguments):
        reply = self.call(name, **arguments)
        assert not reply.is_error, reply.content[0].text
        return reply.structured_content

    def error(self, name, /, **arguments):
        reply = self.call(name, **arguments)
        assert reply.is_error, reply.content[0].text
        return reply.content[0].text


@contextmanager
def connect(server, *, mode="auto", answer=None):
    """`answer` is what the client's user says when asked; with None the client cannot ask."""
    questions = []

    async def ask(context, params):
        questions.append(params.message)
        return mcp_types.ElicitResult(action=answer, content={} if answer == "accept" else None)

    client = Client(server, mode=mode, elicitation_callback=ask if answer else None)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Connected(portal, client, questions)
