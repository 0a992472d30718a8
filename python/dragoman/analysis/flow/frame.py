"""Estimates where the variables of a stack frame end, from how the code uses them."""

from bisect import bisect_right

from dragoman.analysis.flow.blocks import dominates
from dragoman.analysis.flow.lift import Body, Call, Store
from dragoman.analysis.flow.records import OPEN, Region, Room
from dragoman.analysis.flow.values import Node, Value, bare

_SMALLEST_BUFFER = 8


class Frame:
    def __init__(self, body: Body) -> None:
        self._body = body
        self.has_canary = False
        saved, destinations, covered = {0}, set(), []
        self._spills: list[tuple[int, Store]] = []
        for effect in body.effects:
            if isinstance(effect, Call):
                for start, end, is_text in self._written_by(effect):
                    destinations.add(start)
                    covered.append((start, end + is_text if end < OPEN else start))
            elif isinstance(effect, Store) and (offset := body.values.stack_offset(effect.address)) is not None:
                value = bare(effect.value)
                if self._is_canary(value):
                    self.has_canary = True
                    saved.add(offset)
                elif value.op == "INPUT" and value.detail not in body.program.arguments and effect.value.size >= 4:
                    saved.add(offset)
                elif value.op in ("INPUT", "RESULT") and effect.value.size >= 4:
                    self._spills.append((offset, effect))
                elif value.const and _is_text(value.const.to_bytes(value.size)):
                    covered.append((offset, offset + value.size + 1))  # a prefix that more text may follow
        starts = {start for start in destinations if not start % 4 and not any(a < start < b for a, b in covered)}
        self._saved, self._seen = sorted(saved), sorted(saved | starts | body.scalars)
        self._spills.sort(key=lambda spill: spill[0])

    def _written_by(self, call: Call) -> list[tuple[int, int, bool]]:
        found = []
        for written in call.summary.writes:
            root, _start, end = written.region
            offset = self._body.values.stack_offset(call.arguments[root.id]) if root.kind == "parameter" else None
            if offset is not None and not root.path:
                source = next(iter(written.origins), None)
                copied = call.arguments.get(source.root.id) if isinstance(source, Region) else None
                text = self._body.program.constant_text(copied.const) if copied else None
                end = len(text) if text and end >= OPEN else end
                found.append((offset, offset + end if end < OPEN else OPEN, bool(text) and len(text or b"") >= end))
        return found

    def _is_canary(self, value: Value) -> bool:
        if value.op == "XOR":  # Windows mixes the stack pointer in
            return any(self._body.values.stack_offset(part) is not None for part in value.args)
        address = value.args[0] if value.op == "LOAD" else value
        if address.op == "ADD" and address.args[0].op == "INPUT" and address.args[1].const in (0x14, 0x28):
            return value.op == "LOAD" and address.args[0].detail not in (
                *self._body.program.arguments,
                self._body.program.stack_pointer,
            )
        return value.op == "LOAD" and address.const in self._body.program.canaries

    def end(self, offset: int) -> int:
        """Of the variable at an offset."""
        index = bisect_right(self._seen, offset + _SMALLEST_BUFFER - 1)
        return self._seen[index] if index < len(self._seen) else OPEN

    def room(self, offset: int, at: Node, writing: bool) -> Room | None:
        """A value that was spilled before a write is not part of the buffer, though it may be of what is read."""
        if offset >= 0 or any(alloca.order < at.order for alloca in self._body.allocas):
            return None
        most = self._saved[bisect_right(self._saved, offset)]
        if writing:
            most = min([most, *(spill for spill, store in self._spills if spill > offset and dominates(store, at))])
        return Room("stack", min(self.end(offset), most) - offset, most - offset)


def _is_text(data: bytes) -> bool:
    return all(32 <= byte < 127 for byte in data)
