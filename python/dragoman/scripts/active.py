"""The tools that a model has now: those it always has, and a few slots for the rest."""

from dragoman.errors import InputError
from dragoman.scripts.library import Library, usual_name
from dragoman.scripts.run import as_tool
from dragoman.store.scripts import Slot, Slots
from dragoman.text import did_you_mean, one_line
from dragoman.tools import registry
from dragoman.tools.registry import Tool
from dragoman.workspace.base import Workspace

SLOTS = 8


def active_tools(workspace: Workspace, chat: int | None) -> list[Tool]:
    always = [tool for tool in registry.all_tools() if tool.always_active]
    registered = [tool for _, tool in filled_slots(workspace)]
    return [tool for tool in always + registered if chat is not None or not tool.needs_chat]


def find_tool(workspace: Workspace, name: str) -> Tool:
    """Any built-in tool or script, active or not."""
    tool = _look_up(workspace, name)
    if tool is None:
        names = [*registry.names(), *(script.name for script in Library(workspace).all())]
        hint = did_you_mean(name, names) or " search_tool_library lists the tools."
        raise InputError(f"There is no tool {one_line(name, 60)!r}.{hint}")
    if not tool.always_active:
        Slots(workspace.store).touch(tool.name)
    return tool


def _look_up(workspace: Workspace, name: str) -> Tool | None:
    if usual_name(name) in registry.names():
        return registry.find(usual_name(name))
    script = Library(workspace).find(name)
    return as_tool(script) if script else None


def filled_slots(workspace: Workspace) -> list[tuple[Slot, Tool]]:
    """A slot whose script has been deleted counts as free."""
    found = [(slot, _look_up(workspace, slot.name)) for slot in Slots(workspace.store).all()]
    return [(slot, tool) for slot, tool in found if tool and not tool.always_active]


def register(workspace: Workspace, name: str) -> tuple[Tool, str]:
    """Give a tool a slot. Also returns the name of the tool that had to make room, if any."""
    tool, slots, dropped = find_tool(workspace, name), Slots(workspace.store), ""
    if tool.always_active:
        return tool, dropped
    with workspace.store.transaction():
        others = [slot for slot, _ in filled_slots(workspace) if slot.name != tool.name]
        if len(others) >= SLOTS:
            loose = [slot for slot in others if not slot.pinned]
            if not loose:
                raise InputError(f"All {SLOTS} tool slots are pinned. The analyst can unpin one under Active Tools.")
            dropped = min(loose, key=lambda slot: slot.used).name
        for unwanted in {slot.name for slot in slots.all()} - {tool.name, *(slot.name for slot in others)} | {dropped}:
            slots.remove(unwanted)
        slots.add(tool.name)
    return tool, dropped


def set_pinned(workspace: Workspace, name: str, pinned: bool) -> str:
    tool = _slotted(workspace, name)
    if pinned:
        register(workspace, tool.name)
    Slots(workspace.store).set_pinned(tool.name, pinned)
    return tool.name


def remove(workspace: Workspace, name: str) -> str:
    tool = _slotted(workspace, name)
    Slots(workspace.store).remove(tool.name)
    return tool.name


def _slotted(workspace: Workspace, name: str) -> Tool:
    tool = find_tool(workspace, name)
    if tool.always_active:
        raise InputError(f"{tool.name} is always active, so it cannot be pinned or removed.")
    return tool
