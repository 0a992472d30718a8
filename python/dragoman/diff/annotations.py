"""The names and comments that a new build lacks. What it has of its own is never replaced."""

import re
from collections.abc import Iterator

from dragoman.diff.compare import Comparison
from dragoman.diff.items import HAS_ITS_OWN, Item, edit_item

_BY_PEOPLE = ("user_defined", "ai")
# What Ghidra's analysers write into code, with addresses of that build in it.
_BY_ANALYSERS = re.compile(
    r"try \{ //|\} // end try|catch\(.*\) \{|WARNING: |Library Function - |Symbol Ref: "
    r"|Unresolved local var: "
)
_SOURCE_LINE = re.compile(r"\S+\.\w+:\d+")  # as debug information leaves on data


def names(comparison: Comparison) -> Iterator[Item]:
    """Also the names from symbols, so that a build with them can name a stripped one."""
    old, new = comparison.old, comparison.new
    sql = """SELECT address, iif(namespace = '', name, namespace || '::' || name), source, kind FROM symbols
             WHERE is_primary AND kind != 'import' AND source != 'default' ORDER BY address"""
    present = {address: (name, source) for address, name, source, _ in new.facts.rows(sql)}
    known = {name for name, _ in present.values()}
    for address, name, source, kind in old.facts.rows(sql):
        is_peoples = source in _BY_PEOPLE
        function = old.functions.get(address)
        is_a_symbol = bool(function and function.named) if kind == "function" else source == "imported"
        if address in old.imports or not (is_peoples or (is_a_symbol and name not in known)):
            continue
        item = edit_item(comparison, "name", address, name, op="rename", value=name)
        their_name, their_source = present.get(item.address, ("", "default")) if item.arrives else ("", "")
        if item.arrives and (
            their_source == "default" or (is_peoples and their_source == "analysis" and their_name != name)
        ):
            yield item
        elif their_name != name and (is_peoples or (kind == "function" and not item.arrives)):
            yield Item("name", address, name, HAS_ITS_OWN if item.arrives else item.remark)


def comments(comparison: Comparison) -> Iterator[Item]:
    """A comment on an instruction that is gone joins its function's, so that it is not lost."""
    old, new = comparison.old.facts, comparison.new.facts
    present = {(address, kind): text for address, kind, text in new.rows("SELECT * FROM comments")}
    known = set(present.values())
    plates: dict[int, list[str]] = {}
    for address, kind, text in old.rows("SELECT * FROM comments ORDER BY address, kind"):
        function = old.function_containing(address)
        if _BY_ANALYSERS.match(text) or not (function or _is_program_data(comparison, address, text)):
            continue
        item = edit_item(comparison, "comment", address, text, op="comment", kind=kind, value=text)
        if function and function.address in comparison.matches and (address, kind) == (function.address, "plate"):
            plates.setdefault(address, []).insert(0, text)
        elif function and function.address in comparison.matches and not item.arrives:
            plates.setdefault(function.address, []).append(
                f"At {old.addresses.format(address)} in the old build: {text}"
            )
        elif item.arrives and (item.address, kind) not in present:
            yield item
        elif text not in known:
            yield Item("comment", address, text, HAS_ITS_OWN if item.arrives else item.remark)
    for address, texts in plates.items():
        theirs = present.get((comparison.matches[address], "plate"), "")
        if missing := [text for text in texts if text not in theirs]:
            value = "\n".join([theirs, *missing]).strip()
            yield edit_item(comparison, "comment", address, "\n".join(missing), op="comment", kind="plate", value=value)


def _is_program_data(comparison: Comparison, address: int, comment: str) -> bool:
    """The loader comments the file's own tables, which no code refers to."""
    facts = comparison.old.facts
    item = facts.global_containing(address)
    sql = f"""SELECT EXISTS (SELECT 1 FROM uses WHERE target = ?1)
              OR EXISTS (SELECT 1 FROM symbols WHERE address = ?1 AND source IN {_BY_PEOPLE})"""
    return not _SOURCE_LINE.fullmatch(comment) and bool(facts.value(sql, (item.address if item else address,)))
