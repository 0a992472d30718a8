"""The functions in address order, and which of them call or refer to which."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dragoman.facts.file import HAS_CODE, Facts
from dragoman.search.vectors import Array


@dataclass
class Graph:
    """Elsewhere in the index a function is its position in `addresses`."""

    addresses: Array
    sizes: Array
    callers: Array  # with `callees`, one pair for each edge, in the order of the callers
    callees: Array

    @classmethod
    def read(cls, facts: Facts) -> Graph:
        functions = facts.rows(f"SELECT address, size FROM functions WHERE {HAS_CODE} ORDER BY address")
        position = {address: index for index, (address, _) in enumerate(functions)}
        sql = (
            "SELECT caller, callee FROM calls UNION SELECT function, target FROM uses WHERE kind = 'data' ORDER BY 1, 2"
        )
        edges = [
            (position[caller], position[callee])
            for caller, callee in facts.execute(sql)
            if caller != callee and callee in position and caller in position
        ]
        columns = (*np.array(functions, np.int64).reshape(-1, 2).T, *np.array(edges, np.int64).reshape(-1, 2).T)
        return cls(*map(np.ascontiguousarray, columns))

    def __len__(self) -> int:
        return len(self.addresses)

    @cached_property
    def positions(self) -> dict[int, int]:
        return {address: index for index, address in enumerate(self.addresses.tolist())}

    @cached_property
    def fan_in(self) -> Array:
        return np.bincount(self.callees, minlength=len(self))

    @cached_property
    def fan_out(self) -> Array:
        return np.bincount(self.callers, minlength=len(self))
