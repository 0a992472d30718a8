"""Ghidra's own floor: a bare script on its API. It prints its figures as JSON.

floor.py analyse BINARY FOLDER ADDRESS...    import, analyse, save; decompile those, then everything
floor.py read BINARY FOLDER ADDRESS          start, open the saved program and read one function's references
"""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import pyghidra


def analyse(project, binary: Path, addresses: list[str]) -> dict[str, float]:
    with pyghidra.program_loader().project(project).source(str(binary)).load() as loaded:
        loaded.save(pyghidra.task_monitor())
    with pyghidra.program_context(project, f"/{binary.name}") as program:
        pyghidra.analyze(program)
        bare = time.time()
        add_uncalled_functions(program)
        added = time.time() - bare
        program.save("Analysed", pyghidra.task_monitor())
        return {"analysed_at": time.time(), "adding_functions": added} | decompile(program, addresses)


def add_uncalled_functions(program) -> None:
    """Ghidra 12.2 leaves them out, and the floor must have the same functions to work on."""
    from dragoman.engine.java import unwinding
    from ghidra.app.plugin.core.analysis import AutoAnalysisManager

    with pyghidra.transaction(program):
        unwinding.create_functions(program, pyghidra.task_monitor())
        AutoAnalysisManager.getAnalysisManager(program).startAnalysis(pyghidra.task_monitor())


def decompile(program, addresses: list[str]) -> dict[str, float]:
    from ghidra.app.decompiler import DecompileOptions, DecompInterface

    local, manager = threading.local(), program.getFunctionManager()

    def one(function) -> float:
        if not hasattr(local, "decompiler"):
            local.decompiler = DecompInterface()
            local.decompiler.setOptions(DecompileOptions())
            local.decompiler.openProgram(program)
        started = time.perf_counter()
        if result := local.decompiler.decompileFunction(function, 60, None).getDecompiledFunction():
            result.getC()
        return time.perf_counter() - started

    functions = [function for function in manager.getFunctions(True) if not function.isThunk()]
    functions.sort(key=lambda function: -function.getBody().getNumAddresses())
    started = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(one, functions))
    everything = time.perf_counter() - started
    chosen = [manager.getFunctionAt(program.getAddressFactory().getAddress(address)) for address in addresses]
    return {"all_code": everything, "decompile": median(one(function) for function in chosen if function)}


def main(action: str, binary: str, folder: str, *addresses: str) -> None:
    pyghidra.start()
    with pyghidra.open_project(folder, "floor", create=True) as project:
        if action == "analyse":
            figures = analyse(project, Path(binary), list(addresses))
        else:
            with pyghidra.program_context(project, f"/{Path(binary).name}") as program:
                address = program.getAddressFactory().getAddress(addresses[0])
                figures = {"references": program.getReferenceManager().getReferenceCountTo(address)}
    print(json.dumps(figures), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
