"""A program in a few figures."""

from typing import Any

from dragoman.facts.file import Facts
from dragoman.facts.targets import find_main

_MOST_ENTRY_POINTS = 10


def summary(facts: Facts) -> dict[str, Any]:
    return dict(facts.cached("summary", ("structure", "about-stamp"), lambda: _summary(facts)))


def _summary(facts: Facts) -> dict[str, Any]:
    about, shown = facts.about, facts.addresses.format
    exported = """SELECT address, f.name FROM symbols AS s JOIN functions AS f USING (address)
                  WHERE exported AND is_primary AND f.thunk IS NULL
                  ORDER BY ltrim(lower(f.name), '_') NOT IN ('entry', 'main', 'start'), address"""
    entries = facts.rows(exported)
    return {
        **{key: about[key] for key in ("name", "format", "language", "compiler", "sha256", "ghidra")},
        "image_base": shown(facts.addresses.key(0, about["image_base"])),
        "functions": facts.value("SELECT count(*) FROM functions WHERE library IS NULL"),
        "imports": facts.value("SELECT count(*) FROM functions WHERE library IS NOT NULL"),
        "exports": len(entries),
        "strings": facts.value("SELECT count(*) FROM globals WHERE text IS NOT NULL"),
        "libraries": about.get("libraries", []),
        "entry_points": [{"address": shown(address), "name": name} for address, name in entries[:_MOST_ENTRY_POINTS]],
        **({} if (main := find_main(facts)) is None else {"main": shown(main)}),
        "analysis_complete": about["analysed"] and "analysis" not in about["notes"],
    }
