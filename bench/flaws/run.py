"""Ranks each build of the corpus, and counts how often the planted flaw and its path are found.

Usage: python bench/flaws/run.py tuning|held_out [TARGET...]. It needs `nm`. Builds and projects are kept between runs.
"""

import os
import sys

from builds import HERE, build
from dragoman.analysis.flow.whole import Flow
from dragoman.analysis.triage import attack_surface
from dragoman.engine.projects import locate
from dragoman.task import Task
from dragoman.workspace.headless import HeadlessWorkspace


def judge(source, target, level):
    """Whether the flawed function is in the top three and above its twin, and whether its path was found."""
    rule, _, origin = source.read_text().partition("\n")[0].strip("/* ").partition(" from ")
    binary, offsets = build(source, target, level)
    workspace = HeadlessWorkspace(locate(str(binary)), Task())
    try:
        flawed, twin = (workspace.facts.about["image_base"] + offsets[name] for name in ("flawed", "twin"))
        rows = {int(row["address"], 16): row for row in attack_surface(workspace, Task())["ranking"]}
        findings = Flow(workspace, Task()).report.findings
    finally:
        workspace.close()
    ranked = flawed in rows and rows[flawed]["rank"] <= 3 and rows[flawed]["score"] > rows.get(twin, {}).get("score", 0)
    traced = any(
        flawed in found.shares and found.sink.rule == rule and found.sink.verdict != "fits"
        for found in findings
        if found.route and found.route.source.kind != "caller"
    )
    return ranked, traced if origin else None


def main(folder, *targets):
    results = []
    for source in sorted((HERE / folder).glob("*.c")):
        for target in targets or ("x86-64", "arm", "mips", "pe"):
            for level in ("O0", "O2"):
                ranked, traced = judge(source, target, level)
                results.append((ranked, traced))
                if not ranked or traced is False:
                    print(f"missed: {source.stem} {target} {level} ranked={ranked} traced={traced}", file=sys.stderr)
    paths = [traced for _, traced in results if traced is not None]
    ranks = sum(ranked for ranked, _ in results)
    print(f"total: ranked {ranks} of {len(results)}, paths {sum(paths)} of {len(paths)}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Ghidra's idle threads would delay the exit
