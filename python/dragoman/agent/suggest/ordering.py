"""The order in which functions are named."""

from collections import defaultdict

from dragoman.facts.file import Facts


def callees_first(facts: Facts, functions: set[int]) -> dict[int, list[int]]:
    """For each function, the callees that it waits for. A call that closes a cycle is left out."""
    calls = defaultdict(list)
    for caller, callee in facts.rows("SELECT DISTINCT caller, callee FROM calls ORDER BY 1, 2"):
        if caller in functions and callee in functions:
            calls[caller].append(callee)
    waits: dict[int, list[int]] = {}
    seen: set[int] = set()
    for root in sorted(functions):
        path = [] if root in seen else [(root, iter(calls[root]))]
        seen.add(root)
        while path:
            function, callees = path[-1]
            if (unseen := next((callee for callee in callees if callee not in seen), None)) is None:
                waits[function] = [callee for callee in calls[function] if callee in waits]
                path.pop()
            else:
                seen.add(unseen)
                path.append((unseen, iter(calls[unseen])))
    return waits
