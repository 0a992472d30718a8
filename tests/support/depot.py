"""The fixture depot.c, with its functions found and short ways to edit it."""

import re
from contextlib import contextmanager
from functools import cached_property

from dragoman.edits import log, review

_STRINGS = {
    "weigh": "weighing", "mix": "mixed", "stamp": "stamped", "route": "routing", "locate": "shelf of",
    "open_ledger": "no path", "close_ledger": "too many", "check_stock": "in stock", "main": "depot %d",
    "do_ship": "shipping", "do_store": "storing", "do_count": "counting",
}  # fmt: skip


def edit(op, target=None, value=None, **more):
    return {"op": op, "target": target, "value": value, **more}


class Depot:
    def __init__(self, program):
        self._program = program

    def __getattr__(self, name):
        return self._program.using(_STRINGS[name]) if name in _STRINGS else getattr(self._program, name)

    def instruction(self, function, pattern):
        instructions = self.workspace.code(int(function, 16), self.task).instructions
        return next(hex(address) for address, _, text in instructions if re.match(pattern, text))

    def holding(self, section, content):
        ((start, end),) = self.facts.rows("SELECT address, end FROM sections WHERE name = ?", (section,))
        return hex(start + self.facts.read(start, end - start + 1).index(content))

    def variables(self, function, pattern=r"[a-z]+Var\d+"):
        return list(dict.fromkeys(re.findall(rf"\b{pattern}\b", self.code(function))))

    def variable_of_type(self, function, type_name):
        return re.search(rf"^  {type_name} (\w+)", self.code(function), re.M)[1]

    @cached_property
    def level(self):
        return "0x" + re.search(r"DAT_0*(\w+)", self.code(self.mix))[1]

    @cached_property
    def hidden(self):
        return self.holding(".text", bytes.fromhex("8d472bc3"))

    def revert(self, ids):
        return review.revert(self.workspace, ids, self.task)

    def row(self, edit_id):
        self.workspace.refresh(self.task)
        return log.rows(self.workspace, log.find(self.workspace, [edit_id]))[0]

    def name_as_analyst(self, address, name, source="USER_DEFINED"):
        from ghidra.program.model.symbol import SourceType

        with self.as_analyst() as program:
            program.getSymbolTable().getPrimarySymbol(self.at(address)).setName(name, SourceType.valueOf(source))

    def at(self, address):
        return self.java.getAddressFactory().getAddress(address.replace("0x", ""))

    @contextmanager
    def as_analyst(self):
        from dragoman.engine.java.application import transaction

        with self.workspace.editing(self.task), transaction(self.java, "Analyst"):
            yield self.java
