"""The interchange format, hexwitness-jsonl-v1: one JSON object to a line."""

import codecs
import hashlib
import io
import json
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from dragoman.errors import InputError
from dragoman.text import did_you_mean, one_line

Record = dict[str, Any]
Check = Callable[[Any], Any]

FORMAT = "hexwitness-jsonl-v1"
LONGEST_LINE = 16 << 20
DEEPEST_NESTING = 64
ENTITY_KINDS = (
    "function", "symbol", "string", "type", "class", "field", "global", "import", "export", "basic_block",
    "runtime_object", "protocol_message", "method", "parameter", "local", "vtable", "vtable_slot", "enum", "constant",
    "section", "module", "thread", "resource", "asset", "codec", "protocol_fragment", "instruction", "other",
)  # fmt: skip
GOAL_STATES = {"planned": "open", "active": "active", "blocked": "blocked", "complete": "done", "abandoned": "dropped"}
TASK_STATES = {"pending": "open", "in_progress": "active", "blocked": "blocked", "done": "done", "skipped": "dropped"}
ITEM_KINDS = ("objective", "check", "decision", "note", "entity", "evidence", "claim", "gap", "capture", "attempt")
ADDRESS_FIELDS = ("address", "source_address", "target_address", "start_address", "end_address")

_QUOTED = 24  # characters of text that is not JSON
_BLANK_OR_COMMENT = re.compile(r"\s*(?:#|\Z)")
_NOT_TEXT = re.compile("[\udc80-\udcff]")
_HEX = re.compile(r"\s*0[xX][0-9a-fA-F][0-9a-fA-F_]*\s*")
_SHA256 = re.compile("[0-9a-fA-F]{64}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")


def stable_id(prefix: str, *parts: object) -> str:
    """The id that the format gives a record which names none."""
    joined = "\x1f".join("" if part is None else str(part) for part in parts)
    return f"{prefix}_{hashlib.sha256(joined.encode()).hexdigest()[:24]}"


def _of_type(kind: type, expected: str) -> Check:
    def check(value: Any) -> Any:
        if type(value) is not kind:
            raise ValueError(expected)
        return value

    return check


def _whole(least: int, most: int = (1 << 63) - 1) -> Check:
    def check(value: Any) -> int:
        if type(value) not in (int, float) or not least <= value <= most or value % 1:
            raise ValueError(f"a whole number from {least}" + (f" to {most}" if most < 100 else ""))
        return int(value)

    return check


def _one_of(*choices: str) -> Check:
    def check(value: Any) -> str:
        usual = value.strip().lower() if type(value) is str else ""
        if usual not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return usual

    return check


def _keyword(value: Any) -> str:
    """A word that the format leaves free, and that questions go by: a `Call` is a `call`."""
    return _TEXT(value).strip().lower()


def address(value: Any) -> int:
    """Digits without 0x could be hex or decimal, and a large float has been rounded on its way here."""
    number = int(value.replace("_", ""), 16) if type(value) is str and _HEX.fullmatch(value) else value
    if type(number) is float and number.is_integer() and number < 1 << 53:
        number = int(number)
    if type(number) is not int or not 0 <= number < 1 << 64:
        raise ValueError('an address of at most 64 bits, written like "0x401120"')
    return number


def sha256(value: Any) -> str:
    if type(value) is not str or not _SHA256.fullmatch(value.strip()):
        raise ValueError("a SHA-256 of 64 hex digits")
    return value.strip().lower()


def instant(value: Any) -> datetime:
    try:
        parsed = datetime.fromisoformat(value.strip().upper())
        if parsed.tzinfo:
            return parsed.astimezone(UTC)
    except ValueError, AttributeError, OverflowError:
        pass
    raise ValueError("a time with its zone, like 2026-01-31T12:00:00.000Z")


def utc_text(time: datetime) -> str:
    return time.isoformat(timespec="microseconds" if time.microsecond % 1000 else "milliseconds")[:-6] + "Z"


def _time(value: Any) -> str:
    parsed = instant(value)
    return value if _TIME.fullmatch(value) else utc_text(parsed)


def _confidence(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise ValueError("a number from 0 to 1")
    return value


def _texts(value: Any) -> list[str]:
    if type(value) is not list or not all(type(item) is str for item in value):
        raise ValueError("a list of strings")
    return value


def _label(value: Any) -> str:
    """So that thread 42 and thread "42" are one."""
    if type(value) is not str and (type(value) not in (int, float) or value % 1):
        raise ValueError("a string or a whole number")
    return value if type(value) is str else str(int(value))


_TEXT = _of_type(str, "a string")
# Any field that is not named here is a string.
_CHECKS: dict[str, Check] = {
    **dict.fromkeys((*ADDRESS_FIELDS, "image_base"), address),
    **dict.fromkeys(("sha256", "payload_sha256", "manifest_sha256", "body_sha256"), sha256),
    **{f"{name}_utc": _time for name in ("ts", "created", "updated", "observed", "started", "finished", "completed")},
    **dict.fromkeys(("size", "size_bytes", "body_len", "event_count"), _whole(0)),
    **dict.fromkeys(("ordinal", "operation_budget", "units"), _whole(1)),
    **dict.fromkeys(("metadata", "fields", "details"), _of_type(dict, "an object")),
    **dict.fromkeys(("operations", "missing", "evidence"), _of_type(list, "a list")),
    **dict.fromkeys(("entities", "evidence_ids"), _texts),
    **dict.fromkeys(("thread_id", "action_id"), _label),
    **dict.fromkeys(("kind", "direction", "stance"), _keyword),
    "confidence": _confidence,
    "priority": _whole(0, 4),
    "required": _of_type(bool, "true or false"),
}


def _shape(required: str, optional: str = "", **special: Check) -> tuple[list[str], dict[str, Check]]:
    names = f"build_id {required} {optional} metadata".split()
    return f"build_id {required}".split(), {name: _CHECKS.get(name, _TEXT) for name in names} | special


# Every record that becomes a notebook entry is read for these.
_OF_ENTRIES = "subject predicate status created_utc updated_utc"
SHAPES = {
    "build": _shape("label", "sha256 architecture image_base tool tool_version created_utc"),
    "artifact": _shape("role", "artifact_id path_hint sha256 size_bytes"),
    "entity": _shape("kind stable_key", "entity_id name address size namespace signature decompiler",
                     kind=_one_of(*ENTITY_KINDS)),
    "edge": _shape("kind source target", "edge_id source_address target_address"),
    "evidence": _shape("source source_ref summary",
                       "evidence_id observed_utc confidence classification payload_sha256 entities relation"),
    "claim": _shape("subject predicate", f"claim_id confidence evidence_ids stance {_OF_ENTRIES}"),
    "slice": _shape("entity_key kind", "slice_id start_address end_address text operations"),
    "gap": _shape("subject objective", f"gap_id capture_id priority missing recommendation {_OF_ENTRIES}"),
    "capture": _shape("capture_id scenario", "started_utc finished_utc status manifest_sha256"),
    "event": _shape("capture_id ordinal source kind name",
                    "event_id ts_utc direction address thread_id body_len body_sha256 confidence action_id summary "
                    "fields", ordinal=_whole(0)),
    "capture_artifact": _shape("capture_id role path sha256 size_bytes", "media_type event_count"),
    "marker": _shape("capture_id ordinal name", "ts_utc note"),
    "relationship": _shape("capture_id source_ref kind target_ref", "confidence evidence"),
    "investigation": _shape("investigation_id title",
                            f"question priority playbook_id operation_budget completed_utc {_OF_ENTRIES}",
                            status=_one_of(*GOAL_STATES)),
    "investigation_item": _shape("investigation_id kind title",
                                 f"item_id ref_id ordinal required details {_OF_ENTRIES}",
                                 kind=_one_of(*ITEM_KINDS), status=_one_of(*TASK_STATES)),
    "failed_attempt": _shape("subject method expected actual lesson",
                             f"attempt_id investigation_id tool tool_version observed_utc evidence_ids {_OF_ENTRIES}"),
    "investigation_usage": _shape("investigation_id operation", "usage_id units source note ts_utc"),
}  # fmt: skip


def field(name: str, value: Any, check: Check) -> Any:
    try:
        return check(value)
    except ValueError as error:
        raise InputError(f"`{name}` is {one_line(json.dumps(value), 60)}, and must be {error}.") from None


def checked(given: Record) -> tuple[str, Record]:
    """A record's type, and its other fields with addresses as numbers. Exporters write null for what they lack."""
    kind = given.pop("record", None)
    if (named := given.pop("format", None)) != FORMAT:
        hint = " Raw events go in a folder for `dragoman capture`." if "ts_utc" in given and not kind else ""
        raise InputError(f'`format` is {one_line(json.dumps(named), 60)}, and must be "{FORMAT}".{hint}')
    kind = str(kind).strip().lower()
    if kind not in SHAPES:
        raise InputError(f"There is no record type {one_line(kind, 60)!r}.{did_you_mean(kind, SHAPES)}")
    required, checks = SHAPES[kind]
    record = {}
    for name, value in given.items():
        if value is not None:
            check = checks.get(name)
            is_text = check is _TEXT and type(value) is str  # the commonest case, without a call
            record[name] = value if check is None or is_text else field(name, value, check)
    for name in required:
        if record.get(name, "") == "":
            raise InputError(f"This {kind} record has no `{name}`.")
    if kind == "claim" and "object" not in given:
        raise InputError("This claim record has no `object`.")
    return kind, record


def _finite(text: str) -> float:
    if (number := float(text)) - number != 0:
        raise ValueError(f"{text} is not a number that JSON can hold")
    return number


_decode = json.JSONDecoder(parse_constant=_finite, parse_float=_finite).decode


def parse_object(text: str) -> Record:
    try:
        value = _decode(text)
        if "\\ud" in text or "\\uD" in text:  # half a surrogate pair, from a string in a binary, cannot be stored
            value = _decode(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace").decode())
        if text.count("{") + text.count("[") > DEEPEST_NESTING and _is_too_deep(value):
            raise RecursionError
    except RecursionError:
        raise InputError(f"This is nested more than {DEEPEST_NESTING} deep, which is the limit.") from None
    except ValueError as error:
        raise InputError(f"This is not valid JSON ({_syntax_problem(error)}).") from None
    if type(value) is not dict:
        raise InputError("This must be one JSON object, in braces.")
    return value


def _syntax_problem(error: ValueError) -> str:
    """It quotes the text, since a code fence, a comment or a collector's own message explains itself."""
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    problem, rest = error.msg.removesuffix(" at"), error.doc[error.pos :].partition("\n")[0].strip()
    if not rest:
        return f"it stops after `{one_line(error.doc.strip()[-_QUOTED:])}`" if error.doc.strip() else "it is empty"
    line = f"line {error.lineno}, " if error.lineno > 1 else ""
    return f"{problem} at {line}column {error.colno}: `{one_line(rest, _QUOTED)}`"


def _is_too_deep(value: Any, depth: int = 1) -> bool:
    parts = value.values() if type(value) is dict else value if type(value) is list else ()
    return any(depth > DEEPEST_NESTING or _is_too_deep(part, depth + 1) for part in parts)


def _lines(stream: IO[bytes]) -> Iterator[str]:
    """Bytes that are not text stay in their line, so that its number can be given. PowerShell's > writes UTF-16."""
    is_wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    stream.seek(0)
    encoding, errors = ("utf-16", "replace") if is_wide else ("utf-8", "surrogateescape")
    with io.TextIOWrapper(stream, encoding, errors) as text:
        while line := text.readline(LONGEST_LINE + 1):
            yield line.lstrip("\ufeff")  # files that were joined each bring one


def for_each_line(stream: IO[bytes], name: str, handle: Callable[[Record, int], object]) -> None:
    """Hands on each line's object with its number, and closes the stream. An `InputError` gains the name and line."""
    for number, line in enumerate(_lines(stream), 1):
        try:
            if len(line) > LONGEST_LINE:
                raise InputError(f"It is longer than {LONGEST_LINE >> 20} MiB. Write one record to a line.")
            if not line.isascii() and _NOT_TEXT.search(line):
                raise InputError("This is not UTF-8 text. Save the file as UTF-8.")
            if not _BLANK_OR_COMMENT.match(line):
                handle(parse_object(line), number)
        except InputError as error:
            advice = " Each line holds one whole object." if "JSON" in str(error) else ""
            raise InputError(f"{name}, line {number}: {error}{advice}") from None


def existing_file(path: Path) -> Path:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "is not an ordinary file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")
    return path
