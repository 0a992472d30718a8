"""All that an edit can change in a program, read with Ghidra's own API."""


def dump(program):
    from dragoman.engine.java.compat import COMMENT_TYPES
    from ghidra.program.model import data

    listing, memory, functions = program.getListing(), program.getMemory(), program.getFunctionManager()
    lines = set()
    for symbol in program.getSymbolTable().getDefinedSymbols():
        lines.add(f"symbol {symbol.getName(True)} {symbol.getSymbolType()} {symbol.getSource()} {symbol.isPrimary()}")
        if symbol.getAddress().isMemoryAddress():
            lines.add(f"symbol {symbol.getName(True)} at {symbol.getAddress()}")
    for function in [*functions.getFunctions(True), *functions.getExternalFunctions()]:
        variables = [
            f"{each} {each.getFirstUseOffset()} {each.getSource()} "
            f"{each.getDataType().getPathName()} {each.getComment()}"
            for each in [function.getReturn(), *function.getAllVariables()]
        ]
        lines.add(
            f"function {function.getPrototypeString(True, True)} {function.getBody()} {function.getSignatureSource()} "
            f"{function.getCallingConventionName()} {function.hasCustomVariableStorage()} {sorted(variables)} "
            f"{sorted(map(str, function.getTags()))}"
        )
    for kind, comment_type in COMMENT_TYPES.items():
        for address in listing.getCommentAddressIterator(comment_type, memory, True):
            lines.add(f"comment {address} {kind} {listing.getComment(comment_type, address)}")
    for each in program.getDataTypeManager().getAllDataTypes():
        if isinstance(each, (data.Composite, data.Enum, data.TypeDef, data.FunctionDefinition)):
            members = [(name, each.getValue(name)) for name in each.getNames()] if isinstance(each, data.Enum) else ""
            lines.add(f"type {each.getPathName()} {each.getLength()} {each} {members}")
    for block in memory.getBlocks():
        held = bytes(block.getData().readAllBytes()).hex() if block.isInitialized() else ""
        lines.add(f"block {block.getName()} {block.getStart()} {block.getSize()} {held}")
    for each in listing.getInstructions(True):
        lines.add(f"instruction {each.getMinAddress()} {each} {each.getFlowOverride()}")
    for each in listing.getDefinedData(True):
        settings = [(name, each.getValue(name)) for name in each.getNames()]
        lines.add(f"data {each.getMinAddress()} {each.getDataType().getPathName()} {each.getLength()} {settings}")
    for each in program.getReferenceManager().getReferenceIterator(program.getMinAddress()):
        lines.add(f"reference {each} {each.getSource()} {each.isPrimary()}")
    for each in program.getEquateTable().getEquates():
        lines.add(f"equate {each.getName()} {sorted(str(use.getAddress()) for use in each.getReferences())}")
    lines |= {f"bookmark {each} {each.getComment()}" for each in program.getBookmarkManager().getBookmarksIterator()}
    lines |= {f"tag {tag}" for tag in functions.getFunctionTagManager().getAllFunctionTags()}
    return lines
