"""Reads a program's structure, whole or within some addresses, as rows."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ghidra.program.flatapi import FlatProgramAPI
from ghidra.program.model.data import DataType, StringDataInstance
from ghidra.program.model.listing import Data, Instruction
from ghidra.program.model.symbol import Reference, RefType, SymbolType
from ghidra.program.util import GhidraProgramUtilities
from java.util import ArrayList, Collections

from dragoman.engine.java import application, compat, findings, marks
from dragoman.engine.java.columns import Column
from dragoman.engine.java.spaces import Spaces
from dragoman.engine.java.types import type_rows, used_type
from dragoman.engine.records import MEMORY_CHUNK, Row, Snapshot, Span
from dragoman.text import visible

_STUB = re.compile(r"_veneer$|^__\w*Thunk_|_from_(arm|thumb)$|[.@]plt|^j_|^thunk_")
_STUB_SECTION = re.compile(r"plt|stub|^EXTERNAL$", re.I)


def about(program: Any, spaces: Spaces) -> dict[str, Any]:
    compiler = program.getCompilerSpec().getCompilerSpecID().getIdAsString()
    return {
        "name": program.getDomainFile().getName(),
        "format": program.getExecutableFormat(),
        "language": program.getLanguageID().getIdAsString(),
        "compiler": compiler,
        "counted_strings": program.getCompiler() == "rustc" or compiler == "golang",
        "big_endian": bool(program.getLanguage().isBigEndian()),
        "pointer_size": int(program.getDefaultPointerSize()),
        "sha256": program.getExecutableSHA256() or "",
        "md5": program.getExecutableMD5() or "",
        "image_base": spaces.image_base,
        "spaces": [list(space) for space in spaces.spaces],
        "libraries": sorted(set(program.getExternalManager().getExternalLibraryNames()) - {"<EXTERNAL>"}),
        "ghidra": application.version(),
        "analysed": bool(GhidraProgramUtilities.isAnalyzed(program)),
        "notes": marks.notes(program),
        "published": findings.published(program),
        "edit_marks": marks.edit_marks(program),
    }


def read(program: Any, spaces: Spaces, spans: list[Span] | None) -> Snapshot:
    """With `spans`, only the tables that are keyed by address, and only their rows that start in a span."""
    reader = _Reader(program, spaces, spans)
    tables = reader.functions() | reader.data()
    tables |= {
        "refs": reader.references(),
        "symbols": list(reader.symbols()),
        "comments": list(reader.comments()),
        "equates": reader.equates_and_overrides(),
        "memory": list(reader.memory()),
    }
    if spans is None:
        tables |= {"sections": list(reader.sections())} | type_rows(program)
    return Snapshot(about(program, spaces), tables)


def source_name(source: Any) -> str:
    return source.name().lower()


def _namespace(symbol: Any) -> str:
    parent = symbol.getParentNamespace()
    return "" if parent is None or parent.isGlobal() or parent.isLibrary() else parent.getName(True)


def _stands_for(function: Any) -> Any:
    """What a linker's stub or a nameless jump leads to. A jump that somebody has named is a function of its own."""
    target, current = None, function
    while (following := current.getThunkedFunction(False)) is not None:
        block = current.getProgram().getMemory().getBlock(current.getEntryPoint())
        is_alias = current.getName().strip("_.") == following.getName().strip("_.") or _STUB.search(current.getName())
        is_stub = is_alias or block is None or _STUB_SECTION.search(block.getName())
        if not is_stub and source_name(current.getSymbol().getSource()) != "default":
            break
        target = current = following
    return target


def _reference_kind(kind: Any) -> str:
    if kind.isCall():
        return "computed-call" if kind.isComputed() else "call"
    if kind.isJump():
        return "jump"
    if kind.isWrite():
        return "read-write" if kind.isRead() else "write"
    return "read" if kind.isRead() or kind.isIndirect() else "flow" if kind.isFlow() else "data"


class _Reader:
    def __init__(self, program: Any, spaces: Spaces, spans: list[Span] | None) -> None:
        self._program = program
        self._flat = FlatProgramAPI(program)
        self._spaces = spaces
        self._key = spaces.memory_key
        self._whole = spans is None
        self._overrides: dict[int, str] = {}  # of the calls that `references` has met
        self._scope = program.getMemory() if spans is None else spaces.address_set(spans)

    def _includes(self, address: Any) -> bool:
        return self._whole or self._scope.contains(address)

    def sections(self) -> Iterator[Row]:
        for block in self._flat.getMemoryBlocks():
            allowed = (block.isRead(), block.isWrite(), block.isExecute(), block.isVolatile())
            permissions = "".join(letter for letter, has in zip("rwxv", allowed, strict=True) if has)
            offset = block.getSourceInfos()[0].getFileBytesOffset()
            span = self._key(block.getStart()), self._key(block.getEnd())
            state = bool(block.isInitialized()), bool(block.isLoaded()), None if offset < 0 else offset
            yield *span, visible(block.getName()), permissions, *state

    def memory(self) -> Iterator[Row]:
        """Whole chunks: each one that the scope touches."""
        for block in self._flat.getMemoryBlocks():
            if not block.isInitialized():
                continue
            first, last = self._key(block.getStart()), self._key(block.getEnd())
            for start in range(first, last + 1, MEMORY_CHUNK):
                end = min(start + MEMORY_CHUNK - 1, last)
                address = self._spaces.address(start)
                if self._whole or self._scope.intersects(address, self._spaces.address(end)):
                    yield start, end, bytes(self._flat.getBytes(address, end - start + 1))

    def functions(self) -> dict[str, list[Row]]:
        manager = self._program.getFunctionManager()
        imports = [function for function in manager.getExternalFunctions() if self._includes(function.getEntryPoint())]
        rows, ranges, types = [], [], set()
        for function in [*manager.getFunctions(self._scope, True), *imports]:
            entry, symbol = self._key(function.getEntryPoint()), function.getSymbol()
            body = self._spaces.spans(function.getBody())
            ranges += [(entry, start, end) for start, end in body]
            thunked = _stands_for(function)
            variables = [function.getReturn(), *function.getAllVariables()]
            types |= {(entry, name) for variable in variables if (name := used_type(variable.getDataType()))}
            rows.append((
                entry, function.getName(), _namespace(symbol), source_name(symbol.getSource()),
                function.getPrototypeString(False, False), sum(end - start + 1 for start, end in body),
                None if thunked is None else self._key(thunked.getEntryPoint()),
                function.getExternalLocation().getLibraryName() if function.isExternal() else None,
                bool(function.hasNoReturn()), function.getCallingConventionName(), function.getParameterCount(),
                ",".join(sorted(tag.getName() for tag in function.getTags())), _decompiler_inputs(function, variables),
            ))  # fmt: skip
        return {"functions": rows, "ranges": ranges, "function_types": list(types)}

    def references(self) -> list[Row]:
        manager = self._program.getReferenceManager()
        if self._whole:
            found = manager.getReferenceIterator(self._program.getMinAddress())
        else:
            found = ArrayList()
            for source in manager.getReferenceSourceIterator(self._scope, True):
                Collections.addAll(found, self._flat.getReferencesFrom(source))
        references = Column(found, Reference)
        types = references.get("getReferenceType", RefType)
        numbers = types.numbers("getValue")
        kinds = {number: _reference_kind(types[numbers.index(number)]) for number in set(numbers)}
        sources, targets = (self._spaces.keys(references, getter) for getter in ("getFromAddress", "getToAddress"))
        rows = list(zip(sources, targets, map(kinds.__getitem__, numbers), strict=True))
        jumps = self._jumps_among({source for source, _, kind in rows if kind.endswith("call")})
        rows = [(at, to, "jump" if at in jumps and kind.endswith("call") else kind) for at, to, kind in rows]
        return [row for row in dict.fromkeys(rows) if row[0] is not None and row[1] is not None]

    def _jumps_among(self, call_sites: set[int]) -> set[int]:
        """Analysis gives a tail call the reference of a call, by overriding the flow of its jump."""
        found = map(self._program.getListing().getInstructionAt, map(self._spaces.address, call_sites - {None}))
        instructions = Column(ArrayList([instruction for instruction in found if instruction is not None]), Instruction)
        overrides = instructions.get("getFlowOverride").texts()
        jumps = set()
        for index, override in enumerate(overrides):
            if override != "NONE":
                instruction = instructions[index]
                self._overrides[site := self._key(instruction.getMinAddress())] = override
                if instruction.getPrototype().getFlowType(instruction.getInstructionContext()).isJump():
                    jumps.add(site)
        return jumps

    def data(self) -> dict[str, list[Row]]:
        items = Column(self._program.getListing().getDefinedData(self._scope, True), Data)
        types = items.get("getDataType", DataType)
        traits: dict[str, tuple[bool, str | None]] = {}
        rows = []
        columns = self._spaces.keys(items, "getMinAddress"), items.numbers("getLength"), types.texts("getName")
        volatile, constant = items.get("isVolatile").texts(), items.get("isConstant").texts()
        for index, (start, length, type_name) in enumerate(zip(*columns, strict=True)):
            if type_name not in traits:
                traits[type_name] = StringDataInstance.isStringDataType(types[index]), used_type(types[index])
            is_string, base_type = traits[type_name]
            text = StringDataInstance.getStringDataInstance(items[index]).getStringValue() if is_string else None
            stored = None if text is None else text.encode("utf-8", "replace").decode()
            qualifier = "volatile " if volatile[index] == "true" else "const " if constant[index] == "true" else ""
            rows.append((start, start + length - 1, qualifier + type_name, base_type, stored))
        return {"data": rows}

    def symbols(self) -> Iterator[Row]:
        table = self._program.getSymbolTable()
        if self._whole:
            symbols = list(table.getAllSymbols(False))
        else:
            kinds = (SymbolType.LABEL, SymbolType.FUNCTION)
            symbols = [symbol for kind in kinds for symbol in table.getSymbols(self._scope, kind, True)]
        symbols += [symbol for symbol in table.getExternalSymbols() if self._includes(symbol.getAddress())]
        for symbol in {symbol.getID(): symbol for symbol in symbols}.values():
            key = self._spaces.key_of(symbol.getAddress())
            if key is None or symbol.isDynamic():
                continue
            is_function = symbol.getSymbolType() == SymbolType.FUNCTION
            kind = "import" if symbol.isExternal() else "function" if is_function else "label"
            library = symbol.getPath()[0] if symbol.isExternal() else None
            flags = bool(symbol.isPrimary()), bool(symbol.isExternalEntryPoint())
            yield key, symbol.getName(), _namespace(symbol), kind, source_name(symbol.getSource()), *flags, library

    def comments(self) -> Iterator[Row]:
        listing = self._program.getListing()
        for kind, comment_type in compat.COMMENT_TYPES.items():
            for address in listing.getCommentAddressIterator(comment_type, self._scope, True):
                if text := listing.getComment(comment_type, address):
                    yield self._key(address), kind, text.encode("utf-8", "replace").decode()

    def equates_and_overrides(self) -> list[Row]:
        """What is set on an instruction and shapes its pseudo-C."""
        table, found = self._program.getEquateTable(), dict(self._overrides)
        for address in table.getEquateAddresses(self._scope):
            names = sorted(equate.getDisplayName() for equate in table.getEquates(address))
            found[self._key(address)] = ",".join([found.get(self._key(address), ""), *names])
        return list(found.items())


def _decompiler_inputs(function: Any, variables: list[Any]) -> str:
    """The rest of what shapes a function's pseudo-C, so that a comparison notices when it changes."""
    settings = [function.isInline(), function.getStackPurgeSize(), function.getCallFixup()]
    described = [f"{variable}{variable.getComment() or ''}" for variable in variables]
    return json.dumps([*map(str, settings), source_name(function.getSignatureSource()), *described])
