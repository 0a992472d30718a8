"""Programs that many tests read and none changes, and the cookbook of docs/bnql.md."""

import re
from pathlib import Path

from dragoman.engine.projects import locate
from dragoman.query.run import run_query
from dragoman.task import Task
from dragoman.tools import registry
from dragoman.tools.call import Call
from dragoman.workspace.headless import HeadlessWorkspace

REFERENCE = (Path(__file__).parents[2] / "docs" / "bnql.md").read_text("utf-8")


def cookbook():
    """Each query by its title."""
    return dict(re.findall(r"^# (.*)\n(.*)$", re.search(r"```bnql\n(.*?)```", REFERENCE, re.S)[1], re.M))


class Reader:
    def __init__(self, binary, location=None):
        self.binary = binary
        self.workspace = HeadlessWorkspace(location or locate(str(binary)), Task())
        self.facts = self.workspace.facts

    def run(self, bnql):
        return run_query(self.workspace, bnql, Task())

    def query(self, bnql):
        return self.run(bnql).rows

    def names(self, bnql):
        return [row["name"] for row in self.query(bnql)]

    def addresses(self, bnql):
        return {row["address"] for row in self.query(bnql)}

    def using(self, text):
        """The address of the one function that uses a string with this text."""
        (address,) = self.addresses(f"/string[contains(@value, '{text}')]/used-by::function")
        return address

    def tool(self, name, /, **arguments):
        return registry.find(name)(Call(self.workspace, Task()), arguments)
