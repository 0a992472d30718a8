"""References from code that Ghidra has put in no function, such as a callback that only a pointer leads to."""

import json

from dragoman.facts.file import Facts
from dragoman.text import counted

_MOST_NAMED = 5
_STRAYS = """
SELECT DISTINCT source FROM (
    SELECT value FROM json_each(:targets) UNION SELECT address FROM json_each(:targets) JOIN functions ON thunk = value
) CROSS JOIN refs ON target = value
WHERE coalesce((SELECT end FROM ranges WHERE address <= source ORDER BY address DESC LIMIT 1) < source, 1)
AND coalesce((SELECT end < source OR type = 'undefined' FROM globals WHERE address <= source
              ORDER BY address DESC LIMIT 1), 1)
AND (SELECT permissions GLOB '*x*' AND name NOT GLOB '*plt*' AND name NOT GLOB '*stub*' FROM sections
     WHERE address <= source ORDER BY address DESC LIMIT 1)
ORDER BY source"""


def stray_notes(facts: Facts, targets: list[int]) -> list[str]:
    """A note if such code refers to any of these addresses, since no list of functions can show it."""
    sites = facts.column(_STRAYS, {"targets": json.dumps(targets)})
    if not sites:
        return []
    listed = ", ".join(map(facts.addresses.format, sites[:_MOST_NAMED])) + ", …" * (len(sites) > _MOST_NAMED)
    return [
        f"Code outside any function has {counted(len(sites), 'more reference')}, at {listed}. "
        "Create a function there to include it."
    ]
