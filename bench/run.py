"""Builds the test programs and measures Dragoman beside pyghidra-mcp and Ghidra's own floor.

It needs Linux, gcc, binutils, the libraries that programs.py names, and Ghidra 12 in GHIDRA_INSTALL_DIR.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import ours
import peer
import programs
import questions
import report
from trial import Figures, Trial

HERE = Path(__file__).parent
CONTENDERS = ("floor", "peer", "ours")


def _script(name: str, *arguments: object, **variables: str) -> Figures:
    command = [sys.executable, str(HERE / name), *map(str, arguments)]
    output = subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def floor(asked: Trial) -> Figures:
    functions, place = asked.functions, (asked.binary, asked.scratch("floor"))
    started = time.time()
    figures = _script("floor.py", "analyse", *place, *functions)
    figures["analyse"] = figures.pop("analysed_at") - started
    reads = []
    for address in functions[:3]:
        started = time.time()
        _script("floor.py", "read", *place, address)
        reads.append(time.time() - started)
    return figures | dict.fromkeys(("shell_read", "shell_search", "mcp_start"), median(reads))


def compare(name: str, files: list[Path], work: Path, scratch: Path, contenders: list[str]) -> None:
    """A contender that is left out keeps the figures of its last run in this work folder."""
    asked = [question for file in files for question in questions.read(file, work / "programs", [name])]
    if not asked:
        sys.exit(f"There are no questions about {name}. Pass --questions, or choose a program that has some.")
    trial = Trial(programs.build(name, work / "programs"), scratch, asked)
    home = peer.install(work / "peer") if "peer" in contenders else None
    measures = {
        "floor": lambda: floor(trial),
        "peer": lambda: asyncio.run(peer.measure(trial, home)),
        "ours": lambda: asyncio.run(ours.measure(trial)),
    }
    saved = work / f"{name}.json"
    figures = json.loads(saved.read_text()) if saved.exists() else {}
    for contender in contenders:
        print(f"Measuring {contender} on {name}; the load is {os.getloadavg()[0]:.1f}", file=sys.stderr)
        figures[contender] = measures[contender]()
        saved.write_text(json.dumps(figures, indent=1))
    report.comparison(figures, len(asked))


def scale(names: list[str], work: Path, scratch: Path) -> None:
    figures = []
    for name in names:
        binary, home = programs.build(name, work / "programs"), str(scratch / name)
        figures.append(_script("scale.py", "analyse", binary, DRAGOMAN_HOME=home))
        figures[-1] |= _script("scale.py", "index", binary, DRAGOMAN_HOME=home)
    report.growth(names, figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the programs, the peer and the results")
    parser.add_argument("--program", default="archive", choices=programs.LIBRARIES)
    parser.add_argument("--questions", type=Path, action="append", default=[], help="a further file of questions")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--scale", nargs="+", choices=programs.LIBRARIES, help="instead: growth across these programs")
    parser.add_argument("--quality", nargs="*", metavar="NAME", help="instead: search quality on these, or on all")
    given = parser.parse_args()
    if not os.environ.get("GHIDRA_INSTALL_DIR"):
        sys.exit("Set GHIDRA_INSTALL_DIR to a Ghidra 12 folder, which all the contenders then share.")
    work, files = given.work.absolute(), [*given.questions, *sorted(questions.OURS.glob("*.tsv"))]
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=work) as scratch:
        if given.quality is not None:
            import quality

            quality.measure(files, work, given.quality or None)
        elif given.scale:
            scale(given.scale, work, Path(scratch))
        else:
            compare(given.program, files, work, Path(scratch), given.only)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # Ghidra's idle threads would delay an ordinary exit
