"""Works out calls, globals, uses and pointers from the references and memory."""

from dragoman.engine.records import Row
from dragoman.facts import dispatch, undefined
from dragoman.facts.file import Facts
from dragoman.facts.intervals import Intervals

_CALL_KINDS = {"call": "direct", "jump": "tail", "computed-call": "indirect"}
# The loader's own tables point at every function, which says nothing about any of them.
_IS_METADATA = """(name GLOB '.rel[a.o]*' OR name GLOB '.dyn*' OR name GLOB '.eh_frame*' OR name GLOB '.ARM.ex*'
    OR name GLOB '.gnu.*'
    OR name IN ('.pdata', '.xdata', 'Headers', '.hash', '__LINKEDIT', '__unwind_info', '__eh_frame'))"""
_IS_HEADER = (
    "type GLOB 'Elf[36][24]_*' OR type GLOB 'IMAGE_*' OR type GLOB '*_command' OR type IN ('section', 'mach_header')"
)
_IS_LINKAGE = "name GLOB '.got*' OR name GLOB '__*symbol_ptr' OR name IN ('__got', '__auth_got', '.idata', '.toc')"


def rebuild(facts: Facts) -> None:
    for table in ("call_sites", "globals", "uses", "pointers"):
        facts.execute(f"DELETE FROM {table}")
    final = dict(facts.rows("SELECT address, coalesce(thunk, address) FROM functions"))
    imports = set(facts.column("SELECT address FROM symbols WHERE kind = 'import'"))
    bodies = Intervals(facts.rows("SELECT address, end, function FROM ranges"))
    calls, mentions, typed_pointers = _sort_references(facts, bodies, final, imports)
    facts.insert("call_sites", calls)

    ordinary = Intervals(facts.rows(f"SELECT address, end FROM sections WHERE loaded AND NOT {_IS_METADATA}"))
    headers = Intervals(facts.rows(f"SELECT address, end FROM data WHERE {_IS_HEADER}"))
    words = pointer_words(facts) | typed_pointers
    words = {at: to for at, to in words.items() if ordinary.find(at) and not headers.find(at) and not bodies.find(at)}
    taken = {target for _, target, _, kind in mentions if kind == "data"} | set(words.values())
    rows = undefined.all_globals(facts, bodies, {mention[1] for mention in mentions}, taken)
    facts.insert("globals", rows)
    items = Intervals(rows)

    def item_at(address: int) -> int | None:
        item = items.find(address)
        return final.get(address, item[0] if item else address if address in imports else None)

    pointers = {at: item for at, target in words.items() if (item := item_at(target)) is not None}
    facts.insert("pointers", ((at, target, (items.find(at) or (at,))[0]) for at, target in pointers.items()))

    linkage = Intervals(facts.rows(f"SELECT address, end FROM sections WHERE {_IS_LINKAGE}"))
    constant = Intervals(facts.rows("SELECT address, end FROM sections WHERE permissions NOT LIKE '%w%'"))
    slots = {at for at, to in pointers.items() if linkage.find(at) or (to in imports and constant.find(at))}
    through_slot = {site for _, target, site, _ in mentions if target in slots}
    call_sites, callees = {(call[0], call[2]) for call in calls}, {call[1:3] for call in calls}
    uses = []
    for function, target, site, kind in mentions:
        # Position-independent code and literal pools reach a global through a pointer to it.
        direct = None if target in slots else item_at(target)
        for used, how in ((direct, kind), (pointers.get(target) if kind != "write" else None, "data")):
            if used is None or (site, used) in call_sites or final[function] != function:
                continue
            # MIPS loads each callee from the GOT, and reaches other data from the start of a page.
            if site not in through_slot or not ((function, used) in callees or headers.find(used)):
                uses.append((function, used, site, "data" if used in final else how))
    facts.insert("uses", dict.fromkeys(uses))
    function_pointers = {at: target for at, target in pointers.items() if target in final and at not in slots}
    dispatch.find_tables(facts, function_pointers, words, mentions)
    facts.touch("derived")


def _sort_references(
    facts: Facts, bodies: Intervals, final: dict[int, int], imports: set[int]
) -> tuple[list[Row], list[Row], dict[int, int]]:
    """Calls; what else functions mention, as (function, target, site, kind); and pointers in data."""
    calls, mentions, pointers = {}, [], {}
    data = Intervals(facts.rows("SELECT address, end FROM data"))  # any other source is code outside a function
    for source, target, kind in facts.execute("SELECT source, target, kind FROM refs"):
        body = bodies.find(source)
        if body is None:
            if kind == "data" and data.find(source):
                pointers[source] = target
        elif kind in _CALL_KINDS:
            if target in final and final[body[2]] == body[2] and (kind != "jump" or target != body[2]):
                # A call through the import table has only one possible target.
                how = "direct" if kind == "computed-call" and final[target] in imports else _CALL_KINDS[kind]
                calls[source, final[target]] = source, body[2], final[target], how
        elif kind != "flow":
            mentions.append((body[2], target, source, kind))
    return list(calls.values()), mentions, pointers


def pointer_words(facts: Facts) -> dict[int, int]:
    """Aligned words of data that hold an address in the program, whether or not Ghidra has typed them as pointers."""
    import numpy as np

    size, order = facts.about["pointer_size"], ">" if facts.about["big_endian"] else "<"
    own_space = "loaded AND address >> 48 NOT BETWEEN 0x7001 AND 0x7fff"
    # Small numbers are far more often counts than pointers into a program that is based at zero.
    sections = facts.rows(
        f"SELECT max(address, iif(address < 0, address, 0x1000)), end FROM sections WHERE {own_space}"
    )
    if size not in (4, 8) or not sections:
        return {}
    starts, ends = np.array(sorted(sections), dtype=np.int64).T
    entries = set(facts.column("SELECT address FROM functions"))
    is_arm = facts.about["language"].startswith("ARM")
    sql = f"""SELECT address, bytes FROM memory AS chunk WHERE EXISTS (
                  SELECT 1 FROM sections WHERE chunk.address BETWEEN address AND end AND {own_space}
                  AND (permissions NOT LIKE '%x%' OR permissions LIKE '%w%') AND NOT {_IS_METADATA})"""
    found = {}
    for address, data in facts.execute(sql):
        skip = -address % size
        count = max(len(data) - skip, 0) // size
        values = np.frombuffer(data, f"{order}u{size}", count, min(skip, len(data))).astype(np.int64)
        section = np.searchsorted(starts, values, side="right") - 1
        for index in np.flatnonzero((section >= 0) & (values <= ends[section])).tolist():
            value = int(values[index])
            found[address + skip + index * size] = value - 1 if is_arm and value - 1 in entries else value
    return found
