"""Turns what somebody typed, a name or an address in any usual spelling, into a key."""

import re

from dragoman.errors import InputError
from dragoman.facts.file import Facts, Function
from dragoman.text import did_you_mean, one_line

_CITATION = re.compile(r"\[?(?:function|string|import|data|address):(?!:)\s*(.+?)\]?", re.I)
# FUN_00401120, s_hello_00402000, PTR_DAT_00404010, FUN_CODE_20de, and IDA's sub_401120.
_GENERATED = re.compile(r"\w*?[A-Za-z]\S*?_(?P<digits>[0-9a-fA-F]{2,16})")
_PLUS_OFFSET = re.compile(r"(.+?)\s*\+\s*(0x[0-9a-f]+|\d+)", re.I)
_MOST_CANDIDATES = 12


class Ambiguous(InputError):
    """Several things have that name."""


def resolve(facts: Facts, typed: str) -> int:
    text = typed.strip().strip("`'\"").strip()
    text = (citation[1] if (citation := _CITATION.fullmatch(text)) else text).removesuffix("()").lstrip("&")
    key = _resolve(facts, text)
    if key is None and text == "main":
        key = find_main(facts)
    if key is None and (moved := _PLUS_OFFSET.fullmatch(text)) and (base := _resolve(facts, moved[1])) is not None:
        key = base + int(moved[2], 16 if moved[2].lower().startswith("0x") else 10)
    if key is not None and _exists(facts, key):
        return key
    if key is not None or facts.addresses.parse(text) is not None:
        low, high = facts.rows("SELECT min(address), max(end) FROM sections WHERE loaded")[0]
        span = f"{facts.addresses.format(low)} to {facts.addresses.format(high)}"
        raise InputError(f"{one_line(text, 80)} is not in the program, whose memory lies from {span}.")
    hint = did_you_mean(text, facts.column("SELECT DISTINCT name FROM symbols LIMIT 50000"))
    raise InputError(f"Nothing is named {one_line(text, 80)!r}.{hint or ' Give an address, or search for it first.'}")


def resolve_function(facts: Facts, typed: str) -> Function:
    """The function that is named, or that holds the address."""
    key = resolve(facts, typed)
    function = facts.function_at(key) or facts.function_containing(key)
    if function is None:
        raise InputError(f"{facts.addresses.format(key)} is not in a function. Read it with get_data_dump.")
    return function


def resolve_item(facts: Facts, typed: str) -> tuple[str, int]:
    """The kind and the start of the function, import, string or datavar that is named, or that holds the address."""
    key = resolve(facts, typed)
    if function := facts.function_at(key) or facts.function_containing(key):
        return "function" if function.library is None else "import", function.address
    if item := facts.global_containing(key):
        return "datavar" if item.text is None else "string", item.address
    raise InputError(f"No function or global is known at {facts.addresses.format(key)}. Read it with get_data_dump.")


def _exists(facts: Facts, key: int) -> bool:
    return abs(key) < 1 << 63 and bool(facts.section_containing(key) or facts.name_at(key))


def _resolve(facts: Facts, text: str) -> int | None:
    address = facts.addresses.parse(text)
    if address is not None and text.lower().startswith("0x"):
        return address
    # A name wins over bare hex: "add" and "decade" are likelier functions than addresses.
    if (named := _named(facts, text, "")) is not None:
        return named
    if facts.has_underscores and (named := _named(facts, f"_{text}", "")) is not None:
        return named
    if address is not None and _exists(facts, address):
        return address
    if generated := _GENERATED.fullmatch(text):
        stem = text[: generated.start("digits")].rstrip("_").lower()
        space = next((space.name for space in facts.addresses.spaces if stem.endswith("_" + space.name.lower())), "")
        address = facts.addresses.parse(f"{space}:{generated['digits']}".lstrip(":"))
        if address is not None and _exists(facts, address):
            return address
    return _named(facts, text, "COLLATE NOCASE")


def _named(facts: Facts, text: str, collation: str) -> int | None:
    splits = [("", text), *((text[: at.start()], text[at.end() :]) for at in re.finditer("::", text))]
    found: dict[int, str] = {}
    for namespace, name in splits:
        sql = f"""SELECT address, namespace FROM symbols WHERE name = :name {collation}
                  UNION SELECT address, namespace FROM functions WHERE name = :name {collation}"""
        for address, within in facts.rows(sql, {"name": name}):
            if not namespace or f"::{within}".lower().endswith(f"::{namespace}".lower()):
                # A thunk that bears its target's name stands for it.
                function = facts.function_at(address)
                target = facts.function_at(function.thunk) if function and function.thunk is not None else None
                found[target.address if function and target and target.name == function.name else address] = within
    if len(found) > 1:
        namespace = text.rpartition("::")[0]
        exact = [address for address, within in found.items() if within == namespace]
        candidates = [address for address in exact if facts.function_at(address)] or exact
        if len(candidates) == 1:
            return candidates[0]
        listed = [f"{facts.name_at(key)} at {facts.addresses.format(key)}" for key in sorted(found)[:_MOST_CANDIDATES]]
        raise Ambiguous(f"{one_line(text, 80)} is ambiguous. Give one of these addresses: {'; '.join(listed)}.")
    return next(iter(found), None)


def find_main(facts: Facts) -> int | None:
    """The function that start-up code hands to glibc. Beside older hooks, only x86 is known to load it last."""
    sql = """SELECT target FROM functions AS start CROSS JOIN calls ON callee = start.address
             CROSS JOIN uses ON function = caller CROSS JOIN functions AS taken ON taken.address = target
             WHERE start.name = '__libc_start_main' AND taken.library IS NULL GROUP BY target ORDER BY max(uses.site)"""
    taken = facts.column(sql)
    return taken[-1] if len(taken) == 1 or (taken and facts.about["language"].startswith("x86")) else None
