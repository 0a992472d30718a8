"""A program in a few figures."""

from typing import Any

from dragoman.facts.file import Facts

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
        **({"main": shown(main[0])} if (main := _main(facts)) else {}),
        "analysis_complete": about["analysed"] and "analysis" not in about["notes"],
    }


def _main(facts: Facts) -> list[int]:
    """The function that start-up code hands to glibc. Beside older hooks, only x86 is known to load it last."""
    sql = """SELECT target FROM functions AS start CROSS JOIN calls ON callee = start.address
             CROSS JOIN uses ON function = caller CROSS JOIN functions AS taken ON taken.address = target
             WHERE start.name = '__libc_start_main' AND taken.library IS NULL GROUP BY target ORDER BY max(uses.site)"""
    taken = facts.column(sql)
    return taken[-1:] if len(taken) == 1 or facts.about["language"].startswith("x86") else []
