"""Two builds side by side: what matches, what has changed, and where each old address has gone."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable
from difflib import SequenceMatcher
from functools import cache, cached_property
from typing import NamedTuple

from dragoman.diff import code
from dragoman.diff.build import Build, Profile
from dragoman.diff.match import Matcher
from dragoman.diff.shapes import without_registers
from dragoman.task import Task
from dragoman.workspace.base import Workspace

# The address in FUN_00401120, PTR_DAT_00404010, joined_r0x00401133, uRam00404010, switchD_00401133_caseD_2, 0x404010.
_ADDRESS_IN_NAME = re.compile(r"(?:\w*?(?:_|Ram|\D0x)(?=[0-9a-f]{4})|0x)([0-9a-f]+)(?:_caseD_\w+|_default)?")
_LABEL = re.compile(r"(?:LAB|switchD|joined|code|stack)[_0]")
LEAST_CONFIDENCE = 0.93
_OLD, _NEW = 0, 1  # the sides of a comparison
_MOST_REARRANGED = 8
_SHORTEST_RUN = 3  # of instructions, for an alignment to be believed


class Counterpart(NamedTuple):
    address: int
    changed: bool


def _plainly_differ(old: Profile, new: Profile) -> bool:
    """For long functions, which are worth sparing the decompiler: more than a few instructions are of another kind."""
    if not (old.is_long or new.is_long) or old.shapes == new.shapes:
        return False
    before, after = (Counter(shape.partition(" ")[0] for shape in profile.shapes) for profile in (old, new))
    return (before - after).total() + (after - before).total() > _MOST_REARRANGED


class Comparison:
    def __init__(self, old: Workspace, new: Workspace, task: Task, least_confidence: float = LEAST_CONFIDENCE) -> None:
        self.workspaces = old, new
        for workspace in self.workspaces:
            workspace.refresh(task)
            workspace.fill_instructions(task)
        self.stamps = self._stamps()
        self.old, self.new = Build(old.facts), Build(new.facts)
        matcher = Matcher(self.old, self.new)
        open_old, open_new = ([it for it in side if not it.is_long] for side in matcher.settle_the_plain())
        self._decompile(open_old, open_new, task)
        found = matcher.run(task)
        self.pairs = {at: other for at, (other, _) in found.items()}  # the matches, and those that are only possible
        self.confidence = {at: sure for at, (_, sure) in found.items()}
        self.matches = {at: other for at, other in self.pairs.items() if self.confidence[at] >= least_confidence}
        self.possible = [at for at in self.pairs if at not in self.matches]
        self._taken = set(self.pairs.values())
        self.removed = [at for at in self.old.functions if at not in self.pairs]
        self.added = [at for at in self.new.functions if at not in self._taken]
        self.alignment = cache(self._alignment)
        self.changed = self._changed(task)

    def _decompile(self, old: Iterable[Profile], new: Iterable[Profile], task: Task) -> None:
        """Only what differs is decompiled, so a small patch to a large program is quick."""
        for workspace, profiles in zip(self.workspaces, (old, new), strict=True):
            largest_first = sorted(profiles, key=lambda profile: -profile.size)
            is_done = "SELECT 1 FROM code WHERE function = ?"
            missing = [
                it.address for it in largest_first if it.sites and not workspace.facts.value(is_done, (it.address,))
            ]
            workspace.fill_details(missing, task)

    def decompile_pairs(self, functions: list[int], task: Task) -> None:
        pairs = list(map(self.profiles, functions))
        self._decompile((old for old, _ in pairs), (new for _, new in pairs), task)

    def _stamps(self) -> list[object]:
        return [workspace.facts.meta("structure") for workspace in self.workspaces]

    @property
    def is_current(self) -> bool:
        return self.stamps == self._stamps()

    def profiles(self, function: int) -> tuple[Profile, Profile]:
        return self.old.functions[function], self.new.functions[self.pairs[function]]

    def _changed(self, task: Task) -> set[int]:
        """Code that the compiler only arranged differently has not changed."""
        changed, doubtful = set(), []
        for old, new in map(self.profiles, self.pairs):
            if sorted(old.texts) != sorted(new.texts) or old.literals != new.literals or _plainly_differ(old, new):
                changed.add(old.address)
            elif old.digest != new.digest or old.pool != new.pool or not self._leads_to_the_same(old, new):
                doubtful.append(old.address)
        self.decompile_pairs(doubtful, task)
        for old, new in map(self.profiles, doubtful):
            task.check()
            sides = self._lines(_OLD, old), self._lines(_NEW, new)
            if not (all(sides) and code.are_same(*sides)):
                changed.add(old.address)
        return changed

    def _leads_to_the_same(self, old: Profile, new: Profile) -> bool:
        for one, other in zip(old.sites, new.sites, strict=True):
            sides = self.old.targets.get(one, ()), self.new.targets.get(other, ())
            if sides[0] or sides[1]:
                meant = Counter(self._target_meaning(_OLD, old, target) for target in sides[0])
                if meant != Counter(self._target_meaning(_NEW, new, target) for target in sides[1]):
                    return False
        return True

    def _target_meaning(self, side: int, profile: Profile, target: int) -> Hashable | None:
        if profile.sites[0] <= target <= profile.sites[-1] and target not in (self.old, self.new)[side].functions:
            return "instruction", bisect_left(profile.sites, target)
        return self._meaning(side, target)

    def _meaning(self, side: int, address: int) -> Hashable | None:
        """The same for two addresses that correspond, and None for one with no known counterpart."""
        build = (self.old, self.new)[side]
        if text := build.strings.get(address) or build.imports.get(address):
            return text
        address = build.thunks.get(address, address)
        if side == _OLD:
            return self.pairs.get(address, self._sure_data.get(address))
        return address if address in self._taken or address in self._sure_data_taken else None

    def _data_votes(self, functions: Iterable[int]) -> Counter[tuple[int, int]]:
        """Aligned instructions refer to corresponding data."""
        votes: Counter[tuple[int, int]] = Counter()
        for function in functions:
            for one, other in self.alignment(function).items():
                old, new = self.old.data_target(one), self.new.data_target(other)
                if old is not None and new is not None:
                    votes[old, new] += 1
        return votes

    @cached_property
    def _sure_data(self) -> dict[int, int]:
        pairs = map(self.profiles, self.matches)
        return code.one_to_one(self._data_votes(old.address for old, new in pairs if old.shapes == new.shapes))

    @cached_property
    def _sure_data_taken(self) -> set[int]:
        return set(self._sure_data.values())

    @cached_property
    def data(self) -> dict[int, int]:
        """The globals and strings that correspond. Each pair has most of the votes for its old address."""
        votes, totals = self._data_votes(self.matches), Counter[int]()
        for (old, _), count in votes.items():
            totals[old] += count
        voted = {old: new for old, new in code.one_to_one(votes).items() if 2 * votes[old, new] > totals[old]}
        by_text = {text: at for at, text in self.new.strings.items()}
        counts = Counter(self.new.strings.values())
        texts = {at: by_text[text] for at, text in self.old.strings.items() if counts[text] == 1}
        taken = set(texts.values())
        return {old: new for old, new in voted.items() if new not in taken} | texts

    def _alignment(self, function: int) -> dict[int, int]:
        """The instructions that correspond."""
        old, new = self.profiles(function)
        if old.shapes == new.shapes:
            return dict(zip(old.sites, new.sites, strict=True))
        before, after = (list(map(without_registers, profile.shapes)) for profile in (old, new))
        matcher = SequenceMatcher(None, before, after)
        runs = [run for run in matcher.get_matching_blocks() if run.size >= _SHORTEST_RUN]
        return {old.sites[run.a + step]: new.sites[run.b + step] for run in runs for step in range(run.size)}

    def counterpart(self, address: int) -> Counterpart | None:
        """Of a function, an instruction or a global of the old build."""
        if address in self.matches:
            return Counterpart(self.matches[address], address in self.changed)
        if function := self.old.facts.function_containing(address):
            site = self.alignment(function.address).get(address) if function.address in self.matches else None
            return None if site is None else Counterpart(site, function.address in self.changed)
        item = self.old.facts.global_containing(address)
        start = item.address if item and address not in self.data else address
        if start not in self.data:
            return None
        moved = self.data[start] + address - start
        return Counterpart(moved, self._content(self.old, start) != self._content(self.new, self.data[start]))

    @staticmethod
    def _content(build: Build, address: int) -> object:
        """A string's text, or the first bytes of data with no pointers in it."""
        item = build.facts.global_containing(address)
        if item is None or item.text is not None:
            return item and item.text
        holds_pointers = build.facts.value("SELECT 1 FROM pointers WHERE holder = ?", (item.address,))
        return None if holds_pointers else build.facts.read(address, min(item.end - address + 1, 4096)).rstrip(b"\0")

    def lines(self, function: int, task: Task) -> tuple[list[code.Line], list[code.Line]]:
        """A matched function's pseudo-C in both builds. It is empty where it did not decompile."""
        self.decompile_pairs([function], task)
        old, new = self.profiles(function)
        return self._lines(_OLD, old), self._lines(_NEW, new)

    def _lines(self, side: int, profile: Profile) -> list[code.Line]:
        build = (self.old, self.new)[side]
        facts = build.facts
        variables = set(facts.column("SELECT name FROM variables WHERE function = ?", (profile.address,)))
        targets = {target for site in profile.sites for target in build.targets.get(site, ())}
        targets |= {profile.address, *profile.callees}
        named = {name.rpartition("::")[2]: target for target in targets if (name := build.names.get(target))}

        @cache
        def meaning(token: str) -> Hashable | None:
            if token in variables or _LABEL.match(token):
                return None
            address = named.get(token.rpartition("::")[2]) or named.get(token.removeprefix("_"))
            if address is None and (found := _ADDRESS_IN_NAME.fullmatch(token)):
                address = facts.addresses.parse(found[1])
                if token.startswith("0x") and address not in targets and address not in build.strings:
                    return token
            return token if address is None else self._meaning(side, address)

        sql = "SELECT text FROM code WHERE function = ? AND error = ''"
        return code.lines_of(facts.value(sql, (profile.address,)) or "", meaning)

    def difference(self, function: int, task: Task) -> list[code.DiffLine]:
        old, new = self.lines(function, task)
        return code.difference(old if function in self.changed else new, new)
