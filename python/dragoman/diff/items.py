"""One piece of work that could be carried to a new build."""

from typing import Any, NamedTuple

from dragoman.diff.compare import Comparison


class Item(NamedTuple):
    kind: str  # name, variable, signature, type, comment, index or finding
    address: int | None  # in the new build; for one that is left behind, in the old
    text: str
    remark: str = ""  # why it needs checking, or why it is left behind
    payload: Any = None  # an edit, an index with its entries or a finding's id; None for one that is left behind

    @property
    def arrives(self) -> bool:
        return self.payload is not None


NO_COUNTERPART = "It has no sure counterpart in the new build."
HAS_ITS_OWN = "The new build has its own."


def edit_item(comparison: Comparison, kind: str, old: int, text: str, /, **edit: Any) -> Item:
    """An edit at the counterpart of an old address."""
    found = comparison.counterpart(old)
    if found is None:
        return Item(kind, old, text, NO_COUNTERPART)
    before, after = comparison.old.facts, comparison.new.facts
    function = before.function_containing(old)
    sure = f", matched with confidence {comparison.confidence[function.address]:.2f}" if function else ""
    remark = f"The {'code' if function else 'data'} has changed." if found.changed else ""
    reason = f"Carried from {before.addresses.format(old)} in the old build{sure}. {remark}".strip()
    return Item(
        kind, found.address, text, remark, edit | {"target": after.addresses.format(found.address), "reason": reason}
    )
