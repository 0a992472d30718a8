"""The scripts that one program can use: its own, then the shared ones, then those that ship."""

import builtins
import keyword
import re
from functools import cache, cached_property
from pathlib import Path

from dragoman.errors import InputError
from dragoman.scripts.source import ENTRY, outline, tidied
from dragoman.store.scripts import PROGRAM, SHARED, SHIPPED, Script, SharedStore, Shelf
from dragoman.text import did_you_mean, one_line
from dragoman.tools import registry
from dragoman.workspace.base import Workspace

LONGEST_DESCRIPTION = 500
HELPERS = ("query", "read_bytes")


def usual_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower().removesuffix(".py"))


@cache
def _shipped() -> dict[str, Script]:
    scripts = {}
    for file in sorted(Path(__file__).with_name("shipped").glob("*.py")):
        source = file.read_text("utf-8")
        description = " ".join(source.split('"""')[1].split())
        scripts[file.stem] = Script(file.stem, description, source, author="dragoman", revision=1, scope=SHIPPED)
    return scripts


class Library:
    APPROVAL_MEANS = (
        "This script runs outside the sandbox, with your files, your network and all of Ghidra. Once you approve it, "
        "the assistant can call it with arguments of its own choosing. Any change to the source needs a new approval."
    )

    def __init__(self, workspace: Workspace) -> None:
        self._own = Shelf(workspace.store, PROGRAM)

    @cached_property
    def _shared_store(self) -> SharedStore:
        return SharedStore()

    def _shelf(self, scope: str) -> Shelf:
        return Shelf(self._shared_store, SHARED) if scope == SHARED else self._own

    def all(self) -> list[Script]:
        nearest = {
            script.name: script for script in [*_shipped().values(), *self._shelf(SHARED).all(), *self._own.all()]
        }
        return [nearest[name] for name in sorted(nearest.keys() - set(registry.names()))]

    def find(self, name: str) -> Script | None:
        name = usual_name(one_line(name))
        return self._own.find(name) or self._shelf(SHARED).find(name) or _shipped().get(name)

    def get(self, name: str) -> Script:
        if script := self.find(name):
            return script
        hint = did_you_mean(name, [script.name for script in self.all()])
        raise InputError(f"There is no script {one_line(name, 60)!r}.{hint or ' List the scripts to see their names.'}")

    def revisions(self, name: str) -> list[Script]:
        """Oldest first. A deleted script still has them."""
        script, name = self.find(name), usual_name(one_line(name))
        if script:
            return [script] if script.scope == SHIPPED else self._shelf(script.scope).revisions(name)
        return self._own.revisions(name) or self._shelf(SHARED).revisions(name) or [self.get(name)]

    def revision(self, name: str, number: int) -> Script:
        revisions = self.revisions(name)
        if not 1 <= number <= len(revisions):
            raise InputError(f"{revisions[0].name} has no revision {number}. Choose from 1 to {len(revisions)}.")
        return revisions[number - 1]

    def save(self, script: Script) -> Script:
        """Into the shared library if that is its scope, and otherwise with this program."""
        name, source = _checked_name(script.name), tidied(script.source)
        docstring = outline(source).docstring
        earlier = self.find(name)
        said = script.description.strip() or docstring or (earlier.description if earlier else name.replace("_", " "))
        description = one_line(" ".join(said.split()), LONGEST_DESCRIPTION)
        if script.flat_api:
            _check_readable(source)
        return self._shelf(script.scope).save(script._replace(name=name, description=description, source=source))

    def delete(self, name: str) -> Script:
        script = self.get(name)
        if script.scope == SHIPPED:
            raise InputError(f"{script.name} ships with Dragoman, so it cannot be deleted.")
        self._shelf(script.scope).retire(script.name)
        return script

    def promote(self, script: Script) -> Script:
        """Only the revision that the analyst has seen moves: earlier ones may hold what they took out."""
        if script.scope != PROGRAM:
            raise InputError(f"{script.name} is already available in every program.")
        shared = self._shelf(SHARED).save(script)
        if self._own.find(script.name) == script:
            self._own.retire(script.name)
        return shared

    def may_run(self, script: Script) -> bool:
        return not script.flat_api or self._shared_store.is_approved(script)

    def standing(self, script: Script) -> str:
        return "sandboxed" if not script.flat_api else "approved" if self.may_run(script) else "needs approval"

    def approve(self, script: Script) -> None:
        """For the window and the command line, on the source that they showed. No tool may call this."""
        if not script.flat_api:
            raise InputError(f"{script.name} runs in the sandbox, so it needs no approval.")
        _check_readable(script.source)
        self._shared_store.set_approved(script, True)

    def revoke(self, name: str) -> None:
        """Of every revision, or saving an earlier one again would bring its approval back."""
        for script in [*self._own.revisions(usual_name(name)), *self.revisions(name)]:
            self._shared_store.set_approved(script, False)


def _checked_name(typed: str) -> str:
    name = usual_name(typed)
    if not re.fullmatch("[a-z][a-z0-9_]{0,47}", name) or keyword.iskeyword(name):
        raise InputError("Name the script with up to 48 letters, digits and underscores, as in find_xor_loops.")
    if name in (*registry.names(), *HELPERS, ENTRY, *dir(builtins)):
        raise InputError(f"{name} is the name of a built-in function. Choose another.")
    return name


def _check_readable(source: str) -> None:
    """An approval means nothing if the source can look other than it runs."""
    for number, line in enumerate(source.split("\n"), 1):
        if odd := re.search(r"[^\t -~]", line):
            raise InputError(
                f"Line {number}: a Flat API script is written in printable ASCII, so that it reads as it runs. "
                f"Write {odd[0]!a} as an escape."
            )
