"""Hashes of what the analysis reads of a program. The cache is keyed by them."""

from collections import defaultdict
from typing import NamedTuple

from dragoman.analysis.flow.cache import digest
from dragoman.analysis.flow.models import Models
from dragoman.analysis.signals import exported_functions
from dragoman.facts.file import HAS_CODE, Facts
from dragoman.facts.memory import Memory

_LAYOUT = (
    "SELECT * FROM sections",
    "SELECT * FROM slots",
    "SELECT address, thunk, no_return FROM functions WHERE thunk IS NOT NULL OR no_return",
    "SELECT count(*), total(target) FROM refs WHERE kind IN ('data', 'write', 'read-write')",
)


class Keys(NamedTuple):
    code: dict[int, bytes]  # of each function
    data: bytes  # of what any function's analysis may consult
    image: bytes  # of all bytes and functions, for code that is in no function


def content_keys(facts: Facts) -> Keys:
    memory = Memory(facts)
    code = _code_keys(facts, memory)
    return Keys(code, _data_key(facts, memory), digest(code, *facts.column("SELECT bytes FROM memory")))


def _code_keys(facts: Facts, memory: Memory) -> dict[int, bytes]:
    parts: dict[int, list[object]] = defaultdict(list)
    for function, start, end in facts.rows(
        f"""SELECT function, r.address, end FROM ranges AS r JOIN functions AS f ON f.address = function
            WHERE {HAS_CODE} ORDER BY 1, 2"""
    ):
        parts[function] += [start, memory.read(start, end - start + 1)]
    sql = """SELECT function, group_concat(source || ':' || target)
             FROM ranges JOIN refs ON source BETWEEN address AND end
             WHERE kind IN ('jump', 'call', 'computed-call') GROUP BY function"""
    flows = dict(facts.rows(sql))
    return {function: digest(*own, flows.get(function)) for function, own in parts.items()}


def _data_key(facts: Facts, memory: Memory) -> bytes:
    data = facts.column("""SELECT bytes FROM memory AS m WHERE EXISTS (SELECT 1 FROM sections
                           WHERE m.address BETWEEN address AND end AND loaded AND permissions NOT LIKE '%x%')""")
    among_code = facts.rows("""SELECT d.address, d.end FROM data AS d
                               JOIN sections AS s ON d.address BETWEEN s.address AND s.end
                               WHERE s.permissions LIKE '%x%'""")
    literals = [memory.read(start, end - start + 1) for start, end in among_code]
    return digest(*data, *literals, [facts.rows(sql) for sql in _LAYOUT])


def names_key(facts: Facts) -> bytes:
    """Of only the names that mean something to the analysis, so that other renames redo nothing."""
    known = Models()
    named = facts.rows("SELECT address, name FROM functions WHERE library IS NOT NULL OR source != 'default'")
    meaningful = [(address, name) for address, name in named if "main" in name or known.find(name)]
    return digest(meaningful, exported_functions(facts))
