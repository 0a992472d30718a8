"""Places in a Ghidra program: finding them, naming them, and noticing when what is there changes."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

from dragoman.addresses import signed, unsigned
from dragoman.errors import InputError
from dragoman.evidence.frames import KEY_PREFIXES, Frame
from dragoman.evidence.store import Build
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve
from dragoman.text import one_line

_MOST_DATA_BYTES = 1 << 16


class Cited(NamedTuple):
    kind: str  # as in a citation
    place: str
    fingerprint: str = ""  # empty where the program was not at hand

    @property
    def key(self) -> str:
        return KEY_PREFIXES[self.kind] + self.place

    @property
    def bracket(self) -> str:
        return f"[{self.place}]" if self.kind == "import" else f"[{self.kind}:{self.place}]"


class ProgramFrame(Frame):
    """An `address` here is a key of the facts (see dragoman/addresses.py)."""

    def __init__(self, build: Build | None, facts: Facts) -> None:
        super().__init__(build, signed(facts.about["image_base"]))
        self.facts = facts
        self._addresses = facts.addresses

    def place(self, address: int) -> str:
        index, offset = self._addresses.split(address)
        if not index:
            return hex(unsigned(offset - self.shift))
        imported = self.facts.value("SELECT name FROM symbols WHERE address = ? AND kind = 'import'", (address,))
        return f"import:{imported}" if imported else f"{self._addresses.spaces[index].name}:{offset:#x}"

    def address(self, place: str) -> int | None:
        """None where this program has no such import or address space."""
        if place.startswith("import:"):
            sql = "SELECT min(address) FROM symbols WHERE name = ? AND kind = 'import'"
            return self.facts.value(sql, (place.removeprefix("import:"),))
        space, _, offset = place.rpartition(":")
        names = [known.name for known in self._addresses.spaces]
        try:
            number = int(offset, 16)
            return self._addresses.key(names.index(space), number) if space else signed(number + self.shift)
        except ValueError:
            return None

    def shown(self, place: str) -> str:
        address = None if place.startswith("import:") else self.address(place)
        return super().shown(place) if address is None else self._addresses.format(address)

    def name(self, place: str) -> str:
        """What is there now, or the function that it lies in."""
        address = self.address(place)
        if address is None:
            return ""
        item, owner = self.facts.global_containing(address), self.facts.function_containing(address)
        if item and item.text is not None:
            return f'"{one_line(item.text, 40)}"'
        return self.facts.name_at(address) or (f"{owner.qualified}{address - owner.address:+#x}" if owner else "")

    def as_typed(self, place: str) -> str:
        """Its name if that alone finds it again, and otherwise its address."""
        address = self.address(place)
        name = "" if address is None else self.facts.name_at(address)
        with suppress(InputError):
            if name and resolve(self.facts, name) == address:
                return name
        return self.shown(place)

    def cite(self, typed: str, kind: str = "") -> Cited:
        return self.cite_address(resolve(self.facts, typed), kind)

    def cite_address(self, address: int, kind: str = "") -> Cited:
        """The kind follows from what is there, except that `function` may name any address in one."""
        facts = self.facts
        function = facts.function_at(address) or (facts.function_containing(address) if kind == "function" else None)
        if function and kind == "import" and function.thunk is not None:
            function = facts.function_at(function.thunk)
        item = facts.global_containing(address)
        place = self.place(function.address if function else address)
        if place.startswith("import:"):
            return Cited("import", place, "import")
        if kind == "import" or (kind == "function" and not function):
            wanted = "an import" if kind == "import" else "in a function"
            raise InputError(f"{self._addresses.format(address)} is not {wanted}. Cite it as an address.")
        found = "function" if function else "address" if not item else "data" if item.text is None else "string"
        length = min(item.end - address + 1, _MOST_DATA_BYTES) if item else 1
        return Cited(found, place, self._fingerprint(function.address if function else address, length))

    def has_changed(self, cited: Cited) -> bool:
        """Names, types and comments are no part of it: only bytes, and where a function's lie."""
        if not cited.fingerprint:
            return False
        address = self.address(cited.place)
        if address is None or cited.kind == "import":
            return address is None
        length = cited.fingerprint.partition(":")[0][:8]
        return cited.fingerprint != self.facts.cached(
            f"fingerprint {address} {length}",
            ("structure",),
            lambda: self._fingerprint(address, min(int(length), _MOST_DATA_BYTES) if length.isdecimal() else 0),
        )

    def _fingerprint(self, address: int, length: int) -> str:
        """Of `length` bytes, or in a function of all its code. Retyping data then changes nothing."""
        spans = [(address, address + length - 1)]
        function = self.facts.function_containing(address)
        if function:
            spans = self.facts.rows(
                "SELECT address, end FROM ranges WHERE function = ? ORDER BY 1", (function.address,)
            )
        digest = hashlib.sha256()
        for start, end in spans:
            digest.update(self.facts.read(start, end - start + 1))
        return f"{'code' if function else length}:{digest.hexdigest()[:16]}"
