"""The findings that a project has accepted. It holds no address, so it outlasts a rebuild."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dragoman.analysis.ranking import BANDS
from dragoman.ci.findings import Finding
from dragoman.errors import InputError

_LARGEST_FILE = 256 << 20
_ALIKE = 0.5  # the share of features that an edited, unnamed function keeps


class Entry(BaseModel):
    source: str
    what: str
    function: str = ""
    features: list[str] = []
    band: Literal["", "critical", "high", "medium", "low"] = ""
    signals: list[str] = []

    def equals(self, finding: Finding) -> bool:
        return (self.band, self.signals) == (finding.band, finding.signals)

    def excuses(self, finding: Finding) -> bool:
        """A function that gains a kind of signal, or rises to a higher band, is a new finding."""
        has_risen = finding.band and BANDS.index(finding.band) < BANDS.index(self.band or BANDS[-1])
        return set(finding.signals) <= set(self.signals) and not has_risen


class _File(BaseModel):
    dragoman_baseline: Literal[1]
    findings: list[Entry]


def read(file: Path) -> list[Entry]:
    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{file} is over {_LARGEST_FILE >> 20} MiB, too large for a baseline. Check the path.")
        return _File.model_validate(json.loads(file.read_bytes())).findings
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Make a baseline with --write-baseline.") from None
    except ValueError, RecursionError:
        raise InputError(f"{file} is not a Dragoman baseline. Make one with --write-baseline.") from None


def text_of(findings: list[Finding]) -> str:
    """One sorted line for each finding, so that a change to the file can be reviewed."""
    entries = (
        Entry.model_validate(found, from_attributes=True).model_dump(exclude_defaults=True) for found in findings
    )
    lines = ",\n".join(sorted(map(json.dumps, entries)))
    return f'{{"dragoman_baseline": 1, "findings": [\n{lines}\n]}}\n'


def mark_known(findings: list[Finding], entries: list[Entry]) -> None:
    """Each entry excuses one finding, so a second call like a known one is new."""
    by_place = defaultdict(list)
    for entry in entries:
        by_place[entry.source, entry.what, entry.function, tuple(entry.features)].append(entry)
    for fits in (Entry.equals, Entry.excuses):  # so that no finding takes the entry that another needs
        for found in findings:
            same_place = (
                [] if found.known else by_place[found.source, found.what, found.function, tuple(found.features)]
            )
            fitting = next((at for at in reversed(range(len(same_place))) if fits(same_place[at], found)), None)
            if fitting is not None:
                del same_place[fitting]
                found.known = True
    left = [entry for same_place in by_place.values() for entry in same_place]
    used: set[int] = set()
    for _, at, other in sorted(_likenesses(findings, left), reverse=True):
        if not findings[at].known and other not in used:
            findings[at].known = True
            used.add(other)


def _likenesses(findings: list[Finding], entries: list[Entry]) -> Iterator[tuple[float, int, int]]:
    with_feature = defaultdict(list)
    for at, entry in enumerate(entries):
        for feature in entry.features:
            with_feature[entry.source, entry.what, feature].append(at)
    for at, found in enumerate(findings):
        features = () if found.known else found.features
        shared = Counter(entry for feature in features for entry in with_feature[found.source, found.what, feature])
        for other, count in shared.items():
            likeness = count / max(len(features), len(entries[other].features))
            if likeness >= _ALIKE and entries[other].excuses(found):
                yield likeness, at, other
