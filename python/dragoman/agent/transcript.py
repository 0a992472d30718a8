"""Chats as documents: Markdown to share, raw JSON to debug, and the analyst's feedback."""

import json
import re
from dataclasses import asdict
from typing import Any

from dragoman.citations import BRACKET, in_bracket
from dragoman.edits import log
from dragoman.errors import InputError
from dragoman.store.chats import StoredMessage
from dragoman.text import as_markdown, counted, fenced, one_line, visible
from dragoman.workspace.base import Workspace

STATUS_WORDS = {
    "max_turns": "The step budget ran out, so this answer is partial.",
    "stopped": "Stopped.",
    "cut_short": "The model's reply was cut short.",
}
_HEADINGS = {"user": "Analyst", "note": "Note", "assistant": "Dragoman", "conclusion": "Conclusion"}


def with_verdicts(message: StoredMessage) -> str:
    """The text, with each citation that did not hold marked."""
    failed = {citation["ref"] for citation in message.data.get("citations", ()) if not citation["verified"]}

    def marked(bracket: re.Match[str]) -> str:
        return " ".join(f"[{cited.ref}]{' (unverified)' * (cited.ref in failed)}" for cited in in_bracket(bracket[1]))

    return BRACKET.sub(marked, message.text)


def call_summary(name: str, arguments: str) -> str:
    """A call's arguments in a few words."""
    try:
        given = json.loads(arguments)
        values = [
            counted(len(value), key.removesuffix("s"), key) if isinstance(value, list) else str(value)
            for key, value in given.items()
        ]
    except ValueError, AttributeError:
        values = [arguments]
    return one_line(f"{name} {' '.join(values)}".strip(), 200)


def markdown(workspace: Workspace, chat: int) -> str:
    """HTML, images and links in it are escaped, so that a viewer fetches nothing."""
    chats = workspace.store.chats
    parts = [f"# {as_markdown(chats.get(chat).title or 'New chat')}"]
    for message in chats.branch(chat):
        if message.role == "tool":
            parts += [
                f"**{as_markdown(call_summary(message.data['name'], message.data['arguments']))}**",
                fenced(message.text),
            ]
            edits = log.rows(workspace, workspace.store.edits.get(message.data.get("proposals", [])))
            parts += ["\n".join(f"- Edit {row['id']}, {row['status']}: {as_markdown(row['title'])}" for row in edits)]
        elif message.text or message.data.get("error"):
            unverified = " (unverified)" * (message.data.get("verified") is False)
            parts += [f"## {_HEADINGS[message.role]}{unverified}, {message.created}", _inert(with_verdicts(message))]
            parts.append(as_markdown(message.data.get("error") or STATUS_WORDS.get(message.data.get("status", ""), "")))
    return "\n\n".join(filter(None, parts)) + "\n"


def _inert(text: str) -> str:
    from markdown_it import MarkdownIt

    lines = visible(text).split("\n")
    fences = [token.map for token in MarkdownIt().parse("\n".join(lines)) if token.type == "fence" and token.map]
    code = {number for start, end in fences for number in range(start, end)}
    return "\n".join(
        line if n in code else re.sub(r"(\\*)(<|(?<=\])[(:]|!(?=\[))", r"\1\1\\\2", line)
        for n, line in enumerate(lines)
    )


def raw(workspace: Workspace, chat: int) -> dict[str, Any]:
    """Every branch, with all that is stored."""
    chats = workspace.store.chats
    return asdict(chats.get(chat)) | {"messages": [asdict(message) for message in chats.tree(chat)]}


def give_feedback(workspace: Workspace, message: int, good: bool, remark: str) -> None:
    if workspace.store.chats.message(message).role != "assistant":
        raise InputError(f"Message {message} is not an answer. `dragoman chats show` numbers the messages.")
    workspace.store.chats.annotate(message, feedback={"good": good, "remark": remark.strip()})


def all_feedback(workspace: Workspace) -> list[dict[str, Any]]:
    chats, rows = workspace.store.chats, []
    for answer in chats.with_feedback():
        question = answer
        while question.role != "user" or question.data.get("continues"):
            question = chats.message(question.parent or 0)
        about = {"chat": answer.chat, "message": answer.id, "model": answer.data.get("model", "")}
        rows.append(about | answer.data["feedback"] | {"question": question.text, "answer": answer.text})
    return rows
