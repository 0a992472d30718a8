"""Asks a model about one function, and turns its answer into requests for edits."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dragoman.agent.llm.arguments import lenient_json
from dragoman.agent.llm.messages import Message, Reply, estimate_text_tokens
from dragoman.agent.prompting import environment
from dragoman.edits.preview import renamed
from dragoman.engine.edit_records import State

if TYPE_CHECKING:
    from jinja2 import Environment

MOST_CODE_TOKENS = 6000
_NAME = re.compile(r"[^\W\d]\w{0,79}")
_SAYS_NOTHING = re.compile(
    r"(?i)(fun|sub|func|function)_[0-9a-f]{4,}|unknown(_function)?|function|none|null|verb_object|new_name"
)
_GENERATED_VARIABLE = re.compile(r"(param|local)_\w+|[a-zA-Z]{1,6}(Var\d+|Stack_?[0-9a-f]+)")


@dataclass
class Answer:
    name: str = ""
    comment: str = ""
    reason: str = ""
    variables: list[dict[str, str]] = field(default_factory=list)


@dataclass
class Context:
    """What is known around a function. `new_names` are proposals, by the name that the code still shows."""

    callers: list[str]
    callees: list[tuple[str, str]]
    new_names: dict[str, str]
    rejected: list[tuple[str, str]]


@cache
def _prompts() -> Environment:
    from jinja2 import FileSystemLoader

    return environment().overlay(loader=FileSystemLoader(Path(__file__).with_name("prompts")))


def messages(code: str, context: Context, details: bool, room: int) -> list[Message]:
    """Code that is longer than `room` tokens loses its middle."""
    code = re.sub(r"\n\s*\n", "\n", re.sub(r"(?m)^ +", "", renamed(code, context.new_names)))
    if (tokens := estimate_text_tokens(code)) > room:
        kept = len(code) * room // tokens
        code = f"{code[: kept * 3 // 4]}\n/* … */\n{code[len(code) - kept // 4 :]}"
    system = _prompts().get_template("system.jinja").render(details=details)
    question = _prompts().get_template("function.jinja").render(vars(context) | {"code": code})
    return [Message("system", system.strip()), Message("user", question.strip())]


def _text(value: Any) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


def _name(value: Any) -> str:
    name = _text(value).strip("`").removesuffix("()").replace(" ", "_").replace("-", "_")
    return name if _NAME.fullmatch(name) and not _SAYS_NOTHING.fullmatch(name) else ""


def read_answer(reply: Reply) -> Answer | None:
    """None where the reply is not an answer at all. Small models wrap it in prose, or give the name alone."""
    text = reply.message.text.strip()
    found = lenient_json(text[text.find("{") : text.rfind("}") + 1] if "{" in text else "null")
    if not isinstance(found, dict):
        return Answer(name) if " " not in text and (name := _name(text)) else None
    listed = found.get("variables")
    if isinstance(listed, dict):
        listed = [{"old": old} | (new if isinstance(new, dict) else {"name": new}) for old, new in listed.items()]
    variables = [
        {"old": _text(one.get("old")), "name": _name(one.get("name")), "type": _text(one.get("type"))}
        for one in (listed if isinstance(listed, list) else ())
        if isinstance(one, dict)
    ]
    confidence = _text(found.get("confidence")).lower()
    reason = f"{confidence.capitalize()} confidence. " * (confidence in ("high", "medium", "low"))
    return Answer(
        _name(found.get("name")),
        _text(found.get("comment"))[:600],
        reason + _text(found.get("evidence"))[:400],
        variables,
    )


def variable_requests(answer: Answer, target: str, types: dict[str, str]) -> list[State]:
    """`types` are those of the function's variables. One that somebody has named is left alone."""
    requests = []
    for variable in answer.variables:
        old, request = variable["old"], {"target": target, "variable": variable["old"]}
        if old not in types or not _GENERATED_VARIABLE.fullmatch(old):
            continue
        if variable["name"] not in ("", old):
            requests.append(request | {"op": "rename", "value": variable["name"]})
        if variable["type"].replace(" ", "") not in ("", types[old].replace(" ", "")):
            requests.append(request | {"op": "retype", "value": variable["type"]})
    return requests
