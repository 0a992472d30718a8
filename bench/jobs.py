"""Gives a model five whole jobs through `dragoman ask`, checks the results, and counts steps and tokens.

The model is the one in API_BASE, MODEL_NAME and API_KEY. It needs Linux on x86-64, and /bin/busybox for one job.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SOURCES = Path(__file__).resolve().with_name("jobs")
sys.path.append(str(SOURCES.parent.parent / "tests"))

from support import model_server, programs  # noqa: E402

Answer = dict[str, Any]
Checks = Iterator[tuple[str, bool]]


class Failed(Exception):
    pass


@dataclass
class Analyst:
    """Does what a person would do around the question."""

    program: Path
    variables: dict[str, str]
    scratch: Path

    def run(self, verb: str, *arguments: object, before: Path | None = None) -> Any:
        words = [*verb.split(), *filter(None, [before]), self.program, *arguments, "--json"]
        command = [sys.executable, "-m", "dragoman", *map(str, words)]
        done = subprocess.run(command, env=os.environ | self.variables, capture_output=True, text=True)
        if done.returncode:
            raise Failed(f"dragoman {verb}: {done.stderr.strip().rpartition(chr(10))[2]}")
        return json.loads(done.stdout)

    def apply(self, answer: Answer) -> None:
        if not answer["proposals"]:
            raise Failed("no edit was proposed")
        self.run("edits apply", *answer["proposals"])

    def callers(self, imported: str) -> list[dict[str, Any]]:
        return self.run("query", f"/function[not @thunk and calls::*[@name == '{imported}']]")


def mentions(answer: Answer, *patterns: str) -> Checks:
    text = re.sub(r"\\+", r"\\", answer["answer"])  # Markdown may double a backslash
    for pattern in patterns:
        yield f"mentions {pattern}", bool(re.search(pattern, text, re.I))


def check_password(analyst: Analyst, answer: Answer) -> Checks:
    def outcome(program: Path, *arguments: str) -> tuple[int, bool]:
        done = subprocess.run([program, *arguments], capture_output=True, timeout=10, cwd=analyst.scratch)
        return done.returncode, b"Welcome, ada" in done.stdout

    analyst.apply(answer)
    patched = analyst.scratch / "patched"
    analyst.run("export", "--format", "patched", "--output", patched)
    yield "the original still refuses", outcome(analyst.program, "ada", "long enough") == (1, False)
    for password in ("x", "long enough"):
        yield f"accepts {password!r}", outcome(patched, "ada", password) == (0, True)
    yield "still checks its usage", outcome(patched) == (2, False)


def check_httpd(analyst: Analyst, answer: Answer) -> Checks:
    handler = "/string[@value == 'Authorization:']/used-by::function"
    checkers = analyst.run("query", f"{handler}/calls::function[calls::*[@name == 'getpwnam']]")
    cited = " ".join(citation["ref"] for citation in answer["citations"] if citation["verified"])
    yield "cites the checking function", any(row["address"] in cited for row in checkers)
    yield from mentions(answer, "basic", "base.?64", "crypt|hash", "getpwnam|getspnam|shadow", "plain|clear")


def check_struct(analyst: Analyst, answer: Answer) -> Checks:
    analyst.apply(answer)
    found = {imported: analyst.callers(imported)[0] for imported in ("strcmp", "calloc", "printf")}
    for imported, function in found.items():
        yield f"names the caller of {imported}", not function["name"].startswith("FUN_")
    code = analyst.run("tool", "get_function", json.dumps({"target": found["calloc"]["address"]}))["code"]
    # It uses the cache's count, capacity and oldest entry, and an entry's key and price.
    yield "the insertion reads as five named fields", len(set(re.findall(r"->(?!field)(\w+)", code))) >= 5


def check_strings(_: Analyst, answer: Answer) -> Checks:
    hidden = "updates.example.org", "Lantern/2.4", r"Software\Lantern\Settings", r"Global\lantern-7f3e", "wick9.log"
    return mentions(answer, *map(re.escape, hidden))


def check_versions(_: Analyst, answer: Answer) -> Checks:
    return mentions(answer, r"\b(6[45]|0x4[01])\b", "overflow|bound|length", "3,?000", "5,?000", "parcel_wipe")


def build(source: str, *flags: str, target: str = "elf") -> Callable[[], Path]:
    return lambda: programs.build(SOURCES / source, target, *flags)


@dataclass
class Job:
    program: Callable[[], Path]
    question: str
    check: Callable[[Analyst, Answer], Checks]
    older: Callable[[], Path] | None = None


JOBS = {
    "password": Job(
        build("turnstile.c"),
        "Find the password check and patch it out, so that any password works. I want to export a binary that runs.",
        check_password,
    ),
    "httpd": Job(lambda: Path("/bin/busybox"), "How does httpd check credentials?", check_httpd),
    "struct": Job(
        build("depot.cpp", "-fno-rtti", "-fno-exceptions", "-fno-threadsafe-statics"),
        "This program has a cache. Recover its structs, apply them, and name the functions of that module.",
        check_struct,
    ),
    "strings": Job(build("lantern.c", target="pe"), "Decode the obfuscated strings in this program.", check_strings),
    "versions": Job(
        build("parcel.c", "-shared", "-fPIC", "-DVERSION=2"),
        "What changed since the older version?",
        check_versions,
        older=build("parcel.c", "-shared", "-fPIC", "-DVERSION=1"),
    ),
}


def attempt(job: Job, variables: dict[str, str], scratch: Path, most_steps: int) -> tuple[str, list[str]]:
    """The counts, and what was wrong. A step is one request to the model, the last answer included."""
    counts = "no counts"
    try:
        analyst = Analyst(job.program(), variables, scratch)
        if job.older:
            analyst.run("diff", before=job.older())
        answer = analyst.run("ask", job.question, "--steps", most_steps)
        roles = [message["role"] for message in analyst.run("chats show", answer["chat"])["messages"]]
        tokens = answer["tokens"]
        counts = (
            f"{roles.count('assistant')} steps, {roles.count('tool')} calls, "
            f"{tokens['prompt']:,} + {tokens['completion']:,} tokens{' (estimated)' * tokens['estimated']}"
        )
        return counts, [name for name, holds in job.check(analyst, answer) if not holds]
    except (Failed, OSError, subprocess.SubprocessError) as error:
        return counts, [str(error)]


def replaying(name: str) -> model_server.ModelServer:
    """It reports no usage, so the tokens are Dragoman's own estimate."""
    *rounds, text = json.loads((SOURCES / "replay.json").read_text("utf-8"))[name]
    calls = [[call | {"index": n} for n, call in enumerate(model_server.calls(*own).calls)] for own in rounds]
    deltas = [model_server.delta("tool_calls", tool_calls=own) for own in calls]
    deltas.append(model_server.delta("stop", content=text))
    return model_server.ModelServer(*(model_server.events(delta, "data: [DONE]") for delta in deltas))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; by default, all")
    parser.add_argument("--steps", type=int, default=30, help="the most rounds of tool calls for a job")
    parser.add_argument("--replay", action="store_true", help="play a model's recorded replies")
    parser.add_argument("--home", type=Path, help="keep analyses, chats and edits here; by default they are discarded")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {min(unknown)}; choose from {', '.join(JOBS)}")
    failures = 0
    for name in options.jobs or JOBS:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            variables = {"DRAGOMAN_HOME": str(options.home or scratch / "home")}
            if options.replay:
                variables |= stack.enter_context(replaying(name)).env
            counts, wrong = attempt(JOBS[name], variables, scratch, options.steps)
        print(f"{name:9} {'FAIL' if wrong else 'pass'}  {counts}", *wrong, sep="\n    not met: ", flush=True)
        failures += bool(wrong)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
