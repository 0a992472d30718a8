"""Where the analyst was, and what they pointed at, when they asked."""

import re
from dataclasses import dataclass, field

from dragoman.engine.records import Span
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve
from dragoman.text import counted, one_line
from dragoman.workspace.base import Workspace

_MOST_SPANS = 4
_MOST_MENTIONS = 16
_LONGEST_SELECTION = 1500
_MENTION = re.compile(r'(?<!\w)@(?:(index|notebook):)?(?:"([^"\n]+)"|([\w:.$~]*\w))')


@dataclass
class Place:
    address: int | None = None
    selection: list[Span] = field(default_factory=list)
    selected_text: str = ""  # in the decompiler
    token: str = ""  # under the decompiler's cursor


def describe_address(facts: Facts, address: int) -> str:
    shown = facts.addresses.format
    if function := facts.function_at(address) or facts.function_containing(address):
        named = f"function {one_line(function.qualified, 120)} at {shown(function.address)}"
        return named if function.address == address else f"{shown(address)}, in {named}"
    item = facts.global_containing(address)
    if item and item.text is not None:
        return f'string at {shown(item.address)}: "{one_line(item.text, 120)}"'
    return f"{shown(address)} {one_line(facts.name_at(address), 120)}".rstrip()


def describe(facts: Facts, place: Place) -> str:
    lines = [] if place.address is None else [f"Cursor: {describe_address(facts, place.address)}"]
    if place.token:
        lines.append(f"Under the cursor: {one_line(place.token, 80)}")
    if place.selection:
        spans = ["{} to {}".format(*map(facts.addresses.format, span)) for span in place.selection[:_MOST_SPANS]]
        lines.append(f"Selection: {', '.join(spans)}{' and more' * (len(place.selection) > _MOST_SPANS)}")
    if place.selected_text:
        lines.append(f"Selected pseudo-C: {one_line(place.selected_text, _LONGEST_SELECTION)}")
    return "\n".join(lines)


def mention(name: str, kind: str = "") -> str:
    """How to write a name after `@`."""
    plain = re.fullmatch(r"[\w:.$~]*\w", name)
    return f"@{kind}{':' * bool(kind)}" + (name if plain else f'"{name}"')


def describe_mentions(workspace: Workspace, question: str) -> list[str]:
    """A line for each `@name`, `@index:name` and `@notebook:id` that names something. The rest is just text."""
    lines = []
    for match in list(_MENTION.finditer(question))[:_MOST_MENTIONS]:
        kind, name = match[1], match[2] or match[3]
        try:
            lines.append(f"{match[0]} is {_mentioned(workspace, kind, name)}")
        except InputError:
            continue
    return list(dict.fromkeys(lines))


def _mentioned(workspace: Workspace, kind: str | None, name: str) -> str:
    if kind == "index":
        index = workspace.store.indexes.get(name)
        return f"an index of {counted(index.size, 'row')}; manage_binary_index shows them."
    if kind == "notebook":
        return "a notebook entry."
    return describe_address(workspace.facts, resolve(workspace.facts, name))
