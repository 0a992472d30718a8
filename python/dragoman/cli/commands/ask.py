from typing import Annotated, Any

from typer import Argument, Option

from dragoman.agent.conversation import Conversation, outcome
from dragoman.cli.answers import At, Printer, Steps, place_at, step_budget
from dragoman.cli.gate import gated
from dragoman.cli.output import emit, tell
from dragoman.cli.program import Json
from dragoman.cli.streams import read_stdin
from dragoman.errors import Cancelled, DragomanError, InputError
from dragoman.tools.call import Call


@gated("ask")
def command(
    call: Call,
    question: Annotated[str, Argument(help="A question, a workflow such as /program_triage, or - for stdin.")] = "",
    at: At = "",
    steps: Steps = None,
    chat: Annotated[int | None, Option(min=1, max=1 << 40, help="Ask in this chat, not in a new one.")] = None,
    resume: Annotated[bool, Option("--continue", help="Go on with a partial answer, in the last chat.")] = False,
    retry: Annotated[bool, Option("--retry", help="Answer the last question again.")] = False,
    edit: Annotated[int | None, Option(min=1, max=1 << 40, help="Replace this message with the question.")] = None,
    as_json: Json = False,
) -> Any:
    """Ask one question. Edits that the model offers wait for `dragoman edits apply`."""
    workspace, chats = call.workspace, call.workspace.store.chats
    if sum(map(bool, (edit, retry, resume))) > 1:
        raise InputError("--edit, --retry and --continue are different things to do. Choose one.")
    if retry and question:
        raise InputError("--retry answers the last question again. To change it, use --edit with its message's number.")
    question = read_stdin() if question == "-" else question
    if edit:
        chat = chats.message(edit).chat
    if (resume or retry) and chat is None:
        chat = next((found.id for found in chats.all()), None)
        if chat is None:
            raise InputError("This program has no chat to continue. Ask a question first.")
    printer, place = Printer(workspace, quiet=as_json), place_at(workspace, at)
    conversation = Conversation(workspace, chats.get(chat).id if chat else None, call.task, printer, step_budget(steps))
    if edit:
        answer = conversation.edit(edit, question)
    elif retry:
        answer = conversation.retry()
    else:
        answer = conversation.resume() if resume and not question else conversation.ask(question, place)
    if answer.role == "note":
        return {"message": answer.id, "note": answer.text}
    result = outcome(workspace, answer)
    if as_json and result["status"] not in ("error", "stopped"):
        return result
    if as_json:
        emit(result, as_json)
    else:
        printer.finish(answer)
        if result["status"] == "max_turns":
            tell(f"Go on with: dragoman ask PROGRAM --continue --chat {answer.chat}")
        if result["proposals"]:
            tell("Confirm with: dragoman edits apply PROGRAM ID")
    if result["status"] in ("error", "stopped"):
        raise DragomanError(result["error"]) if "error" in result else Cancelled()
    return None
