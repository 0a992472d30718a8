"""Scores suggested function names against a program's symbols.

    python bench/naming.py --no-model lua sqlite crypto
    API_BASE=... MODEL_NAME=... python bench/naming.py lua --sample 100

A program is one of programs.py, or the path of a stripped file with its unstripped copy beside it as NAME.sym. The
proposals go to a store of their own, so nothing of yours changes.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import programs
from dragoman import paths
from dragoman.agent.suggest import giveaways
from dragoman.agent.suggest.job import Job, Options
from dragoman.cli.output import reporting
from dragoman.endpoints import Endpoint, current_endpoint
from dragoman.engine.projects import locate
from dragoman.store.program import ProgramStore
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name)}


def token_f1(name: str, symbol: str) -> float:
    own, true = words(name), words(symbol)
    return 2 * len(own & true) / (len(own) + len(true))


def letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def holds(symbol: str, name: str) -> bool:
    """Whether the symbol contains the name, as `luaB_print` does `print`."""
    return letters(name) in letters(symbol)


def agrees(symbol: str, name: str) -> bool:
    """Whether it contains at least half of the name's words, as `dropColumnFunc` does of `sqlite_drop_column`."""
    return 2 * sum(word in letters(symbol) for word in words(name)) >= len(words(name))


def without_model(workspace: HeadlessWorkspace, truth: dict[int, list[str]], task: Task) -> str:
    unnamed = giveaways.unnamed_functions(workspace.facts)
    found = giveaways.find(workspace, unnamed, task)
    stems = [(re.sub(r"(_handler|_wrapper)?(_\d+)?$", "", one.name), truth[one.function]) for one in found]
    counts = {
        "exact": sum(one.name in truth[one.function] for one in found),
        "contained": sum(any(holds(symbol, name) for symbol in symbols) for name, symbols in stems),
        "by words": sum(any(holds(each, name) or agrees(each, name) for each in symbols) for name, symbols in stems),
    }
    shares = ", ".join(f"{how} {count / max(len(found), 1):.1%}" for how, count in counts.items())
    return f"names {len(found):,} of {len(unnamed):,} functions; {shares}"


def with_model(
    workspace: HeadlessWorkspace, truth: dict[int, list[str]], endpoint: Endpoint, sample: int, task: Task
) -> str:
    """A function that gets no name scores 0. Those that the binary names itself are left out."""
    unnamed = giveaways.unnamed_functions(workspace.facts)
    rest = sorted((unnamed & truth.keys()) - {one.function for one in giveaways.find(workspace, unnamed, task)})
    chosen = random.Random(0).sample(rest, min(sample or len(rest), len(rest)))
    with tempfile.TemporaryDirectory() as folder, patch.object(paths, "home", lambda: Path(folder)):
        workspace.store = ProgramStore("naming")
        job = Job(workspace, Options(chosen, details=False), task)
        estimate, result = job.estimate(), job.run(endpoint, task)
        stored = workspace.facts.addresses.from_stored
        names = {stored(edit.plan.address): edit.plan.shown_after for edit in job.proposed()}
    if result.stopped:
        sys.exit(result.stopped)
    score = fmean(max(token_f1(names.get(function, ""), symbol) for symbol in truth[function]) for function in chosen)
    return (
        f"{endpoint.model} names {len(names):,} of {len(chosen):,}; token F1 {score:.3f}; tokens "
        f"{result.prompt_tokens:,} in (estimated {estimate.prompt_tokens:,}) and {result.answer_tokens:,} out"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="+")
    parser.add_argument("--no-model", action="store_true", help="score the names that need no model")
    parser.add_argument("--sample", type=int, default=100, help="functions of each program; 0 for all")
    parser.add_argument("--folder", type=Path, default=paths.downloads() / "bench", help="where programs are built")
    given = parser.parse_args()
    endpoint = None if given.no_model else current_endpoint()
    if not (endpoint or given.no_model):
        sys.exit("No model is set. Set API_BASE and MODEL_NAME, or pass --no-model.")
    for name in given.programs:
        binary = programs.build(name, given.folder) if name in programs.LIBRARIES else Path(name)
        truth = defaultdict(list)
        for symbol, addresses in programs.symbols(binary).items():
            for address in addresses:
                truth[address].append(symbol)
        with reporting() as task:
            workspace = HeadlessWorkspace(locate(str(binary)), task)
            try:
                if endpoint:
                    line = with_model(workspace, dict(truth), endpoint, given.sample, task)
                else:
                    line = without_model(workspace, truth, task)
            finally:
                workspace.close()
        print(f"{binary.name}: {line}")


if __name__ == "__main__":
    main()
