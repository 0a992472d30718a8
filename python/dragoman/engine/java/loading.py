"""Turns a file into a program with Ghidra's loaders, at the processor and address that the user chose."""

from contextlib import closing
from pathlib import Path
from typing import Any

from generic.stl import Pair
from ghidra.app.util.bin import FileByteProvider
from ghidra.app.util.importer import AutoImporter, LcsHintLoadSpecChooser, LoadSpecChooser, MessageLog
from ghidra.app.util.opinion import LoaderService
from ghidra.formats.gfilesystem import FileSystemService
from ghidra.program.util import DefaultLanguageService
from java.io import File
from java.lang import Exception as JavaException
from java.nio.file import AccessMode
from java.util import ArrayList

from dragoman.addresses import signed
from dragoman.engine.projects import ImportOptions
from dragoman.errors import InputError
from dragoman.text import did_you_mean

RAW_FORMAT = "Raw Binary"
_HEX_FORMATS = ("Intel Hex", "Motorola Hex")
_BASE_OPTIONS = {"BinaryLoader": "-loader-baseAddr", "ElfLoader": "-loader-imagebase"}
_MOST_VECTORS = 496  # of a Cortex-M


def load(binary: Path, options: ImportOptions, project: Any, consumer: Any, monitor: Any) -> Any:
    """Ghidra's `Loaded`, or None when no loader knows the format. With a language, raw bytes are the last resort."""
    file = File(str(binary))
    target = _language_and_compiler(options) if options.language else ()
    with closing(FileByteProvider(file, FileSystemService.getInstance().getLocalFSRL(file), AccessMode.READ)) as source:
        offers = LoaderService.getAllSupportedLoadSpecs(source)

    def run(found: Any) -> Any:
        loader, arguments = found.getLoader().getClass(), ArrayList()
        if options.base is not None:
            _check_base(found, options.base, binary.stat().st_size)
            if option := _BASE_OPTIONS.get(loader.getSimpleName()):
                arguments.add(Pair(option, f"{options.base:x}"))
        method = getattr(AutoImporter, "importByUsingSpecificLoaderClass" + "AndLcs" * bool(target))
        results = method(file, project, "/", loader, arguments, *target, consumer, MessageLog(), monitor)
        results.releaseNonPrimary(consumer)
        return results.getPrimary()

    if not target:
        found = LoadSpecChooser.CHOOSE_THE_FIRST_PREFERRED.choose(offers)
        return None if found is None else run(found)
    # Ghidra would force the language on the first loader that takes the file, and some take any firmware.
    while True:
        loader = offers.firstKey()
        is_last = loader.getName() == RAW_FORMAT or offers.size() == 1
        try:
            if is_last or any(_is_for(offer, target[0]) for offer in offers.get(loader)):
                return run(LcsHintLoadSpecChooser(*target).choose(offers))
        except JavaException:
            if is_last or monitor.isCancelled():
                raise
        offers.pollFirstEntry()


def _is_for(load_spec: Any, language: Any) -> bool:
    pair = load_spec.getLanguageCompilerSpec()  # none where the file names a processor that Ghidra does not know
    return pair is None or pair.getLanguageDescription().getProcessor() == language.getProcessor()


def _language_and_compiler(options: ImportOptions) -> tuple[Any, Any]:
    language = _language(options.language)
    specs = {str(spec.getCompilerSpecID()).lower(): spec for spec in language.getCompatibleCompilerSpecDescriptions()}
    if not options.compiler:
        return language, language.getDefaultCompilerSpec()
    if options.compiler.lower() not in specs:
        raise InputError(f"{language.getLanguageID()} has no compiler {options.compiler}. Use: {', '.join(specs)}.")
    return language, language.getCompilerSpecByID(specs[options.compiler.lower()].getCompilerSpecID())


def _language(typed: str) -> Any:
    service = DefaultLanguageService.getLanguageService()
    known = {str(found.getLanguageID()): found.getLanguageID() for found in service.getLanguageDescriptions(False)}
    wanted = typed.strip().lower()
    for name, identifier in known.items():
        if name.lower() in (wanted, f"{wanted}:default"):
            return service.getLanguage(identifier)
    family = sorted(name for name in known if name.lower().startswith(wanted.split(":")[0]))
    hint = f" Choose from: {', '.join(family)}" if family else did_you_mean(typed, known)
    raise InputError(f"Ghidra has no language {typed!r}.{hint or ' An id looks like x86:LE:64:default.'}")


def _check_base(load_spec: Any, base: int, size: int) -> None:
    language = load_spec.getLanguageCompilerSpec().getLanguage()
    space = language.getDefaultSpace()
    units, is_raw = size // space.getAddressableUnitSize(), load_spec.getLoader().getName() == RAW_FORMAT
    if (base + (units - 1 if base and is_raw else 0)) >> space.getSize():
        raise InputError(f"{language.getLanguageID()} has {space.getSize()}-bit addresses. Choose a lower --base.")


def place(program: Any, base: int, monitor: Any) -> None:
    """Move a program whose loader takes no base, and redo its relocations as Ghidra's own Set Image Base does."""
    from ghidra.app.plugin.core.reloc import RelocationFixupCommand, RelocationFixupHandler
    from ghidra.util.classfinder import ClassSearcher

    old, new = (
        program.getImageBase(),
        program.getAddressFactory().getDefaultAddressSpace().getAddress(signed(base), True),
    )
    if program.getExecutableFormat() in _HEX_FORMATS and (start := _image(program)[0].getStart()) != new:
        raise InputError(f"The file has its own addresses, from {start.getOffset():#x}. Leave --base out.")
    if old == new or is_bare_image(program):
        return
    try:
        program.setImageBase(new, True)
    except JavaException as error:
        raise InputError(
            f"The program does not fit at {base:#x}: {error.getMessage()}. Choose another base."
        ) from error
    handlers = [one for one in ClassSearcher.getInstances(RelocationFixupHandler) if one.handlesProgram(program)]
    RelocationFixupCommand(handlers[0] if handlers else None, old, new).applyTo(program, monitor)


def is_bare_image(program: Any) -> bool:
    return program.getExecutableFormat() in (RAW_FORMAT, *_HEX_FORMATS)


def _image(program: Any) -> list[Any]:
    """The blocks that came from the file, rather than from the processor's definition."""
    blocks = [block for block in program.getMemory().getBlocks() if block.isInitialized()]
    return [block for block in blocks if "Loader" in (block.getSourceName() or "")] or blocks


def prepare_image(program: Any, size: int) -> str:
    """Give analysis somewhere to start. Returns a warning, or nothing."""
    memory, symbols, image = program.getMemory(), program.getSymbolTable(), _image(program)
    start, loaded = image[0].getStart(), sum(block.getSize() for block in image)
    if (
        _is_cortex_m(program)
        and image[0].getSize() >= 8
        and memory.getInt(start) % 4 == 0
        and memory.getInt(start.add(4)) % 2
    ):
        return _follow_vectors(program, image[0])
    if not any(block.contains(entry) for entry in symbols.getExternalEntryPointIterator() for block in image):
        symbols.addExternalEntryPoint(start)
    if program.getExecutableFormat() == RAW_FORMAT and loaded < size:
        return f"Only {loaded:,} of the file's {size:,} bytes fit in the address space. Check --language and --base."
    return ""


def _is_cortex_m(program: Any) -> bool:
    language = program.getLanguage()
    return str(language.getProcessor()) == "ARM" and any(
        label.getLabel() == "HardFault" for label in language.getDefaultSymbols()
    )


def _follow_vectors(program: Any, image: Any) -> str:
    """Such an image begins with a stack pointer and its handlers' addresses, not with code."""
    from ghidra.program.flatapi import FlatProgramAPI
    from ghidra.program.model.data import PointerDataType
    from ghidra.program.model.symbol import SourceType

    start, flat = image.getStart(), FlatProgramAPI(program)
    names = {label.getAddress().getOffset(): label.getLabel() for label in program.getLanguage().getDefaultSymbols()}
    end = min(image.getSize() - 3, 4 * _MOST_VECTORS)
    for offset in range(4, end, 4):
        slot = start.add(offset)
        value = program.getMemory().getInt(slot) & 0xFFFFFFFF
        handler = start.getNewAddress(value & ~1)
        if offset >= end or (value and not (value & 1 and image.contains(handler))):
            if offset == 4:
                return f"The reset vector, {value:#x}, points outside the image. Try --base {value & ~0xFFFF:#x}."
            if offset >= 4 * 16:  # vendors keep checksums and the like in the reserved slots before that
                break
        elif value:
            end = min(end, handler.subtract(start))
            if flat.getDataAt(slot) is None:
                flat.createData(slot, PointerDataType.dataType)
            if flat.getFunctionAt(handler) is None:
                flat.disassemble(handler)
                flat.addEntryPoint(handler)
                if (function := flat.createFunction(handler, None)) and offset in names:
                    function.setName(f"{names[offset]}_Handler", SourceType.ANALYSIS)
    return ""
