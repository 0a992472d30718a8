"""Named investigations. Each is a TOML file: here, or in the `workflows` folder of the user's home."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field

from dragoman import paths
from dragoman.agent.place import Place
from dragoman.agent.prompting import environment
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve_function
from dragoman.files import read_text
from dragoman.inputs import Input, validated
from dragoman.text import did_you_mean

_COMMAND = re.compile(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", re.S)


class OpeningCall(Input):
    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Workflow(Input):
    """`prompt` and the arguments of `calls` are Jinja2 templates, given `target`: a function's address."""

    name: str
    title: str
    description: str = ""
    prompt: str
    needs_target: bool = False
    steps: int = Field(default=8, ge=1)
    calls: list[OpeningCall] = Field(default_factory=list, max_length=20)

    def text(self, target: str = "") -> str:
        return self._filled(self.prompt, target).strip()

    def opening(self, target: str = "") -> list[tuple[str, dict[str, Any]]]:
        """The calls that run before the model is first asked."""
        return [
            (call.tool, {key: self._filled(value, target) for key, value in call.arguments.items()})
            for call in self.calls
        ]

    def _filled(self, value: Any, target: str) -> Any:
        from jinja2 import TemplateError

        try:
            return environment().from_string(value).render(target=target) if isinstance(value, str) else value
        except TemplateError as error:
            raise InputError(f"The workflow {self.name} has a bad template: {error}. Only `target` is given.") from None


def _usual(name: str) -> str:
    return name.lower().replace("-", "_")


def _files() -> dict[str, Path]:
    """The user's own replace ours of the same name."""
    folders = Path(__file__).parent, paths.home() / "workflows"
    return {_usual(file.stem): file for folder in folders for file in sorted(folder.glob("*.[tT][oO][mM][lL]"))}


def find(name: str) -> Workflow:
    files = _files()
    if (file := files.get(_usual(name))) is None:
        raise InputError(f"There is no workflow {name}.{did_you_mean(name, files)} Workflows: {', '.join(files)}.")
    try:
        return validated(Workflow, tomllib.loads(read_text(file)) | {"name": _usual(name)})
    except (InputError, ValueError) as error:
        raise InputError(f"{file} is not a valid workflow in TOML: {error}") from None


def all_workflows() -> list[Workflow]:
    """One bad file hides no other: it is listed with its fault."""
    found = []
    for name in _files():
        try:
            found.append(find(name))
        except InputError as error:
            found.append(Workflow(name=name, title=name, description=str(error), prompt=""))
    return found


def prepare(facts: Facts, question: str, place: Place) -> dict[str, Any]:
    """What a question of the form `/workflow [function] [remarks]` adds to its message; nothing for any other."""
    command = _COMMAND.fullmatch(question)
    if not command:
        return {}
    workflow, remarks, target, title = find(command[1]), command[2] or "", "", ""
    if workflow.needs_target:
        named, remarks = [*remarks.split(maxsplit=1), "", ""][:2]
        if not named and place.address is None:
            raise InputError(f"/{workflow.name} needs a function, as in /{workflow.name} main.")
        function = resolve_function(facts, named.lstrip("@") or facts.addresses.format(place.address or 0))
        target, title = facts.addresses.format(function.address), f": {function.name}"
    text = f"{workflow.text(target)}\n\n{remarks}".strip()
    return {
        "title": workflow.title + title,
        "prompt": text,
        "opening": workflow.opening(target),
        "steps": workflow.steps,
    }
