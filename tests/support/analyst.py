"""What an analyst does in Ghidra, through its own API. An edit takes the program and a number to pick its target."""

from contextlib import contextmanager, suppress


@contextmanager
def transaction(program):
    number = program.startTransaction("analyst")
    try:
        yield program
    finally:
        program.endTransaction(number, True)


def _user():
    from ghidra.program.model.symbol import SourceType

    return SourceType.USER_DEFINED


def _pick(items, n):
    items = list(items)
    return items[n % len(items)]


def function_named(program, name):
    return next(f for f in program.getFunctionManager().getFunctions(True) if f.getName() == name)


def _function(program, n):
    text = program.getMemory().getBlock(".text")
    return _pick((f for f in program.getFunctionManager().getFunctions(True) if text.contains(f.getEntryPoint())), n)


def _instruction(program, n):
    return _pick(program.getListing().getInstructions(_function(program, n).getBody(), True), n // 7)


def _global(program, n):
    """An address in data that code refers to."""
    blocks = [program.getMemory().getBlock(name) for name in (".rodata", ".data", ".bss", ".data.rel.ro")]
    targets = program.getReferenceManager().getReferenceDestinationIterator(program.getMemory(), True)
    return _pick((at for at in targets if any(block and block.contains(at) for block in blocks)), n)


def _type(program, n):
    from ghidra.program.model import data

    session = program.getDataTypeManager().getDataType("/DWARF/courier.c/session")
    plain = [data.IntegerDataType(), data.ShortDataType(), data.PointerDataType(data.CharDataType())]
    return _pick([*plain, data.PointerDataType(session)], n)


def rename_function(program, n):
    _function(program, n).setName(f"renamed_{n}", _user())


def rename_import(program, n):
    _pick(program.getFunctionManager().getExternalFunctions(), n).setName(f"imported_{n}", _user())


def reset_name(program, n):
    from ghidra.program.model.symbol import SourceType

    _function(program, n).setName(None, SourceType.DEFAULT)


def move_to_namespace(program, n):
    table = program.getSymbolTable()
    _function(program, n).setParentNamespace(table.getOrCreateNameSpace(program.getGlobalNamespace(), "net", _user()))


def rename_namespace(program, n):
    if namespace := program.getSymbolTable().getNamespace("net", program.getGlobalNamespace()):
        namespace.getSymbol().setName(f"space{n}", _user())


def label_global(program, n):
    program.getSymbolTable().createLabel(_global(program, n), f"global_{n}", _user()).setPrimary()


def label_code(program, n):
    program.getSymbolTable().createLabel(_instruction(program, n).getMinAddress(), f"here_{n}", _user())


def rename_variable(program, n):
    if variables := list(_function(program, n).getAllVariables()):
        _pick(variables, n).setName(f"variable_{n}", _user())


def retype_parameter(program, n):
    if parameters := list(_function(program, n).getParameters()):
        _pick(parameters, n).setDataType(_type(program, n), _user())


def retype_return(program, n):
    _function(program, n).setReturnType(_type(program, n), _user())


def mark_no_return(program, n):
    _function(program, n).setNoReturn(True)


def mark_inline(program, n):
    _function(program, n).setInline(True)


def retype_global(program, n):
    from ghidra.program.model.data import DataUtilities

    mode = DataUtilities.ClearDataMode.CLEAR_ALL_CONFLICT_DATA
    DataUtilities.createData(program, _global(program, n), _type(program, n), -1, False, mode)


def clear_global(program, n):
    address = _global(program, n)
    program.getListing().clearCodeUnits(address, address, False)


def edit_struct(program, n):
    program.getDataTypeManager().getDataType("/DWARF/courier.c/session").getComponent(n % 3).setFieldName(f"field{n}")


def comment(program, n):
    from dragoman.engine.java import compat

    kind = _pick(compat.COMMENT_TYPES.values(), n)
    program.getListing().setComment(_instruction(program, n).getMinAddress(), kind, f"remark {n}" if n % 5 else None)


def equate(program, n):
    for instruction in program.getListing().getInstructions(_function(program, n).getBody(), True):
        if (scalar := instruction.getScalar(1)) is not None:
            made = program.getEquateTable().createEquate(f"NUMBER_{n}", scalar.getValue())
            made.addReference(instruction.getMinAddress(), 1)
            return


def patch_data(program, n):
    address = _global(program, n).add(n % 3)
    if program.getMemory().getBlock(address).isInitialized():
        program.getMemory().setByte(address, 0x41 + n % 26)


def patch_code(program, n):
    from ghidra.program.flatapi import FlatProgramAPI

    instruction, flat = _instruction(program, n), FlatProgramAPI(program)
    start, end, length = instruction.getMinAddress(), instruction.getMaxAddress(), instruction.getLength()
    flat.clearListing(start, end)
    flat.setBytes(start, b"\x90" * length)
    flat.disassemble(start)


def override_flow(program, n):
    from ghidra.program.model.listing import FlowOverride

    body = program.getListing().getInstructions(_function(program, n).getBody(), True)
    if calls := [instruction for instruction in body if instruction.getFlowType().isCall()]:
        _pick(calls, n).setFlowOverride(FlowOverride.CALL_RETURN)


def add_reference(program, n):
    from ghidra.program.model.symbol import RefType

    source = _instruction(program, n).getMinAddress()
    program.getReferenceManager().addMemoryReference(source, _global(program, n), RefType.DATA, _user(), -1)


def delete_function(program, n):
    program.getFunctionManager().removeFunction(_function(program, n).getEntryPoint())


def remake_function(program, n):
    from ghidra.program.flatapi import FlatProgramAPI

    entry = _function(program, n).getEntryPoint()
    program.getFunctionManager().removeFunction(entry)
    FlatProgramAPI(program).createFunction(entry, None)


def make_constant(program, n):
    block = program.getMemory().getBlock(".data")
    block.setWrite(not block.isWrite())


def set_mutability(program, n):
    from ghidra.program.model.data import MutabilitySettingsDefinition

    item = program.getListing().getDefinedDataAt(program.getSymbolTable().getGlobalSymbols("verbosity")[0].getAddress())
    if item is not None:
        MutabilitySettingsDefinition.DEF.setChoice(item, n % 3)


def rebase(program, n):
    program.setImageBase(program.getImageBase().add(0x10000), True)


EDITS = [
    rename_function, rename_import, reset_name, move_to_namespace, rename_namespace, label_global, label_code,
    rename_variable, retype_parameter, retype_return, mark_no_return, mark_inline, retype_global, clear_global,
    edit_struct, comment, equate, patch_data, patch_code, override_flow, add_reference, delete_function,
    remake_function, make_constant, set_mutability, rebase,
]  # fmt: skip


def attempt(edit, program, n):
    """Ghidra refuses some edits, such as a duplicate name, which an analyst would shrug off."""
    from java.lang import Exception as Refusal

    with transaction(program), suppress(Refusal):
        edit(program, n)
