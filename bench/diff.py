"""Scores `dragoman diff` against symbols, beside ghidriff: python bench/diff.py FOLDER [OLD NEW] [--ghidriff PATH]

With no OLD and NEW it links Lua 5.3 and 5.4 in FOLDER. Otherwise each is stripped, with a copy PROGRAM.sym that is not.
A match is right when both addresses have the same name up to the first dot, so a function that was renamed counts as
wrong. Install ghidriff in an environment of its own, and set GHIDRA_INSTALL_DIR for both.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import programs
from dragoman.engine.projects import locate
from dragoman.facts.file import DETAIL_TABLES
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace


def opened(program):
    workspace = HeadlessWorkspace(locate(str(program)), Task())
    workspace.need_all_details(Task())
    workspace.close()
    return workspace


def truth(program, facts):
    """The names at each address, as Ghidra loads the program."""
    is_fixed = program.read_bytes()[16] == 2  # ELF's ET_EXEC
    names = defaultdict(set)
    for name, addresses in programs.symbols(program).items():
        for address in addresses:
            names[address + (0 if is_fixed else facts.about["image_base"])].add(name)
    return dict(names)


def score(pairs, old, new):
    """Pairs without symbols, such as the stubs of imports, count neither way."""
    judged = [bool(old[one] & new[other]) for one, other in set(pairs) if one in old and other in new]
    return f"{sum(judged)} right of {len(judged)} ({sum(judged) / max(len(judged), 1):.1%})"


def ours(old, new):
    """The whole command in a new process, on programs that are analysed and not yet decompiled."""
    for program in (old, new):
        workspace = HeadlessWorkspace(locate(str(program)), Task())
        workspace.close()
        with workspace.facts.transaction():
            for table in DETAIL_TABLES:
                workspace.facts.execute(f"DELETE FROM {table}")
            workspace.facts.touch("details")
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        command = [sys.executable, "-m", "dragoman", "diff", old, new, "--json"]
        result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        seconds.append(time.perf_counter() - start)
    found = [[(int(row["old"], 16), int(row["new"], 16)) for row in result[kind]] for kind in ("matches", "possible")]
    return *found, seconds


def ghidriff(command, old, new, folder):
    """Its own figure for the diff, which leaves out its start, the analysis and writing the report."""
    subprocess.run([command, "--no-symbols", old, new], cwd=folder, check=True, capture_output=True)
    result = json.loads((folder / "ghidriffs" / "json" / f"{old.name}-{new.name}.ghidriff.json").read_text())
    pairs = [(one, other) for one, found in result["matches"]["address_matches"].items() for other, _ in found]
    plain = [(int(one, 16), int(other, 16)) for one, other in pairs if ":" not in one + other]
    return plain, result["stats"]["diff_time"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("builds", type=Path, nargs="*")
    parser.add_argument("--ghidriff")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    programs.LIBRARIES["lua5.3"] = programs.Library("lua5.3", "liblua5.3-dev")
    builds = given.builds or [programs.build(name, given.folder) for name in ("lua5.3", "lua")]
    old, new = (path.absolute() for path in builds)
    matches, possible, (cold, warm) = ours(old, new)
    names = [truth(path, HeadlessWorkspace(locate(str(path)), Task()).facts) for path in (old, new)]
    print(f"dragoman: {score(matches, *names)} in {cold:.1f} s, and {warm:.1f} s the next time")
    print(f"  with its possible matches: {score(matches + possible, *names)}")
    if given.ghidriff:
        pairs, seconds = ghidriff(given.ghidriff, old, new, given.folder)
        print(f"ghidriff: {score(pairs, *names)} in {seconds:.1f} s")


if __name__ == "__main__":
    main()
