"""Shorthand for tests of the model client."""

from dragoman.agent.llm.client import ModelClient
from dragoman.agent.llm.messages import Message, ToolSchema
from dragoman.endpoints import Endpoint
from dragoman.settings import Settings
from dragoman.task import Task
from support.model_server import MODEL

PROPERTIES = {"target": {"type": "string"}, "depth": {"type": "integer"}}
TOOLS = [ToolSchema("get_function", "Decompile.", {"type": "object", "properties": PROPERTIES})]
QUESTION = [Message("system", "Be brief."), Message("user", "What does main do?")]


def client(server, model=MODEL, key="", **options):
    return ModelClient(Endpoint(server.url, model, key, Settings(**options)))


def ask(server, messages=QUESTION, tools=TOOLS, on_text=None, task=None, **options):
    return client(server, **options).complete(messages, tools, task or Task(), on_text)


def answered(reply):
    """The conversation after `reply`, with a result for each call."""
    return [*QUESTION, reply.message, *(Message("tool", "int main()", call_id=c.id) for c in reply.message.calls)]
