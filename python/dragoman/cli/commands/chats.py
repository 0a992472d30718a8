from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from dragoman.agent import transcript
from dragoman.cli.program import Json, on_program, output_file
from dragoman.files import write_text
from dragoman.text import one_line
from dragoman.tools.call import Call

command = Typer(help="List, read, search and manage a program's chats.", no_args_is_help=True)

ChatId = Annotated[int, Argument(metavar="CHAT", min=1, max=1 << 40, help="From `dragoman chats list`.")]
MessageId = Annotated[int, Argument(metavar="MESSAGE", min=1, max=1 << 40, help="From `dragoman chats show`.")]


@command.command("list")
@on_program
def list_chats(
    call: Call, deleted: Annotated[bool, Option("--deleted", help="Those that can be restored.")] = False
) -> Any:
    """The chats, most recent first."""
    chats = call.workspace.store.chats.all(deleted=deleted)
    return [{key: value for key, value in asdict(chat).items() if key not in ("head", "deleted")} for chat in chats]


@command.command()
@on_program
def show(call: Call, chat: ChatId, as_json: Json = False) -> Any:
    """A chat's messages. With --json, every branch and all that is stored."""
    if as_json:
        return transcript.raw(call.workspace, chat)
    chats = call.workspace.store.chats
    versions, parts = chats.alternatives(chat), []
    for message in chats.branch(chat):
        others = f" (versions: {', '.join(map(str, versions[message.id]))})" if message.id in versions else ""
        if message.role == "tool":
            parts.append(f"[{message.id}] > {transcript.call_summary(message.data['name'], message.data['arguments'])}")
        elif message.text or others:
            parts.append(f"[{message.id}] {message.role}{others}: {transcript.with_verdicts(message)}")
    return "\n\n".join(parts)


@command.command()
@on_program
def export(call: Call, chat: ChatId, output: Annotated[Path | None, Option("--output", "-o")] = None) -> Any:
    """A chat as Markdown."""
    text = transcript.markdown(call.workspace, chat)
    return {"file": str(write_text(output_file(call.workspace, output), text))} if output else text


@command.command()
@on_program
def search(call: Call, text: str) -> Any:
    """Messages in any chat that have every word."""
    found = call.workspace.store.chats.search(text)
    return [{"chat": hit.chat, "message": hit.id, "role": hit.role, "text": one_line(hit.text, 200)} for hit in found]


@command.command()
@on_program
def rename(call: Call, chat: ChatId, title: str) -> Any:
    """Give a chat another title."""
    call.workspace.store.chats.rename(chat, title)
    return {"id": chat, "title": call.workspace.store.chats.get(chat).title}


@command.command()
@on_program
def delete(call: Call, chat: ChatId) -> Any:
    """Hide a chat. `restore` brings it back."""
    call.workspace.store.chats.set_deleted(chat, True)
    return {"deleted": chat}


@command.command()
@on_program
def restore(call: Call, chat: ChatId) -> Any:
    """Bring back a deleted chat."""
    call.workspace.store.chats.set_deleted(chat, False)
    return {"restored": chat}


@command.command()
@on_program
def switch(call: Call, message: MessageId) -> Any:
    """Go back to the branch that holds a message, after an edit or a retry."""
    call.workspace.store.chats.show_branch_of(message)
    return {"chat": call.workspace.store.chats.message(message).chat, "message": message}


@command.command()
@on_program
def rate(
    call: Call,
    message: MessageId,
    good: Annotated[bool, Option("--good/--bad")],
    remark: Annotated[str, Option(help="What was right or wrong.")] = "",
) -> Any:
    """Mark an answer good or bad. It stays on this machine."""
    transcript.give_feedback(call.workspace, message, good, remark)
    return {"message": message, "good": good}


@command.command()
@on_program
def feedback(call: Call) -> Any:
    """Every rated answer, with its question."""
    return transcript.all_feedback(call.workspace)
