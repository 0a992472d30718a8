"""Runs one tool call for a model, and stores its result. A fault becomes text that the model can act on."""

import json
import logging
import time
from typing import Any

from dragoman.agent.llm.messages import ToolCall
from dragoman.analysis.injection import aimed_at_ai
from dragoman.errors import Cancelled, DragomanError
from dragoman.inputs import parse_json, validated
from dragoman.scripts.active import find_tool, register
from dragoman.store.chats import StoredMessage
from dragoman.task import Task
from dragoman.tools.call import Call
from dragoman.tools.library.register_tool import RegisterTool, register_tool
from dragoman.tools.registry import Effect, Tool
from dragoman.tools.render import render
from dragoman.workspace.base import Workspace

AUTHOR = "assistant"
LONGEST_RESULT = 4 << 20


def run_call(
    workspace: Workspace, chat: int, wanted: ToolCall, earlier: list[StoredMessage], task: Task
) -> StoredMessage:
    """`earlier` are the results so far for this question. A read that is among them is not run again."""
    data: dict[str, Any] = {"call_id": wanted.id, "name": wanted.name, "arguments": wanted.arguments}
    call, started = Call(workspace, task, AUTHOR, chat), time.monotonic()
    try:
        tool, arguments = _what_to_run(workspace, wanted)
        workspace.refresh(task)
        if tool.effect is Effect.READS:
            state = workspace.facts.meta("structure"), workspace.waits_for_details or workspace.facts.pending()
            data["read"] = json.dumps([tool.name, arguments, state], sort_keys=True)
        repeated = _same_read(earlier, data.get("read"))
        text = repeated.text if repeated else render(tool(call, arguments))
        # What a model writes to the notebook or an index comes back to it, and proves nothing.
        data |= {"reused": bool(repeated), "is_evidence": tool.effect is not Effect.WRITES_NOTES}
    except Cancelled:
        raise
    except DragomanError as error:
        text, data["failed"] = f"Error: {error}", True
    except Exception as error:  # a fault in one tool should not cost the analyst the answer
        logging.getLogger(__name__).debug("%s failed", wanted.name, exc_info=True)
        text, data["failed"] = f"Error: {wanted.name} failed ({error!r}). Try another way.", True
    if len(text) > LONGEST_RESULT:
        text = f"{text[:LONGEST_RESULT]}\nNote: the result is over {LONGEST_RESULT:,} characters. Ask for less."
    data |= {"seconds": round(time.monotonic() - started, 3), "proposals": call.proposals, "warning": aimed_at_ai(text)}
    return workspace.store.chats.append(
        chat, "tool", text, **{key: value for key, value in data.items() if value != []}
    )


def _what_to_run(workspace: Workspace, wanted: ToolCall) -> tuple[Tool, Any]:
    """Registering a tool and running it in one call saves the model a step."""
    tool, arguments = find_tool(workspace, wanted.name), parse_json(wanted.arguments)
    if tool is register_tool and (given := validated(RegisterTool, arguments)).arguments is not None:
        return register(workspace, given.name)[0], given.arguments
    return tool, arguments


def _same_read(earlier: list[StoredMessage], read: str | None) -> StoredMessage | None:
    for result in reversed(earlier if read else []):
        if result.data.get("failed"):
            continue
        if "read" not in result.data:  # it may have changed what the read would give
            return None
        if result.data["read"] == read:
            return result
    return None
