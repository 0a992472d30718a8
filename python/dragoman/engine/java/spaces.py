"""Converts between Ghidra's addresses and keys."""

from collections.abc import Iterable
from typing import Any

from ghidra.program.model.address import Address, AddressSet, AddressSpace, SegmentedAddressSpace

from dragoman.addresses import AddressMap, Space, signed, unsigned
from dragoman.engine.java.columns import Column
from dragoman.engine.records import Span


class Spaces(AddressMap):
    """The address map of a program as it is now. Make a new one after its memory changes."""

    def __init__(self, program: Any) -> None:
        factory = program.getAddressFactory()
        starts: dict[int, Any] = {}
        for block in program.getMemory().getBlocks():
            starts.setdefault(block.getStart().getAddressSpace().getSpaceID(), block.getStart())
        default = factory.getDefaultAddressSpace()
        others = [space for space in factory.getAllAddressSpaces() if space.isMemorySpace() and space != default]
        self._java_spaces = [default, AddressSpace.EXTERNAL_SPACE, *sorted(others, key=lambda space: space.getName())]
        self._indexes = {space.getSpaceID(): index for index, space in enumerate(self._java_spaces)}
        spaces = []
        for space in self._java_spaces:
            start = starts.get(space.getSpaceID())
            loaded = space == default or (start is not None and space.isLoadedMemorySpace())
            top = unsigned(start.getOffset()) >> 48 if start is not None and space != default else 0
            segmented = isinstance(space, SegmentedAddressSpace)
            spaces.append(Space(space.getName(), bool(loaded), int(space.getAddressableUnitSize()), segmented, top))
        super().__init__(spaces, unsigned(program.getImageBase().getOffset()))

    def key_of(self, address: Any) -> int | None:
        """None for a register, the stack and whatever else is not memory or an import."""
        index = None if address is None else self._indexes.get(address.getAddressSpace().getSpaceID())
        return None if index is None else self.key(index, address.getOffset())

    def memory_key(self, address: Any) -> int:
        return self.key(self._indexes[address.getAddressSpace().getSpaceID()], address.getOffset())

    def keys(self, owners: Column, getter: str) -> list[Any]:
        """`key_of` the address that a getter gives for each object."""
        addresses = owners.get(getter, Address)
        indexes = map(self._indexes.get, addresses.get("getAddressSpace", AddressSpace).numbers("getSpaceID"))
        return [
            offset if index == 0 else None if index is None else self.key(index, offset)
            for index, offset in zip(indexes, addresses.numbers("getOffset"), strict=True)
        ]

    def address(self, key: int) -> Any:
        index, offset = self.split(key)
        return self._java_spaces[index].getAddressInThisSpaceOnly(signed(offset))

    def address_set(self, spans: Iterable[Span]) -> Any:
        addresses = AddressSet()
        for start, end in spans:
            addresses.add(self.address(start), self.address(end))
        return addresses

    def spans(self, addresses: Any) -> list[Span]:
        return [
            (self.memory_key(span.getMinAddress()), self.memory_key(span.getMaxAddress()))
            for span in addresses.getAddressRanges()
        ]
