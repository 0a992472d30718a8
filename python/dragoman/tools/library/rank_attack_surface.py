from typing import Annotated, Literal

from pydantic import Field

from dragoman.errors import InputError
from dragoman.inputs import Input, Target, spellings
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_SIGNALS = 3


class RankAttackSurface(Input):
    limit: int = Field(10, ge=1)
    band: Annotated[Literal["critical", "high", "medium", "low"] | None, spellings()] = None
    category: str = ""
    target: Target = Field("", description="One function, in detail")


@tool(Effect.READS)
def rank_attack_surface(call: Call, given: RankAttackSurface) -> Result:
    """Functions by priority for security review, with the signals behind each score."""
    from dragoman.analysis.flow.whole import Flow
    from dragoman.analysis.signals import CATEGORIES
    from dragoman.analysis.triage import attack_surface

    facts = call.workspace.facts
    typed = given.category.strip().lower().replace("-", "_").replace(" ", "_")
    categories = [category for category in CATEGORIES if typed in category]
    if not categories:
        raise InputError(f"There is no category {one_line(typed, 40)!r}. Use one of {', '.join(CATEGORIES)}.")
    address = facts.addresses.format(Flow(call.workspace, call.task).resolve(given.target)) if given.target else None
    result = attack_surface(call.workspace, call.task)
    rows = [
        row
        for row in result["ranking"]
        if address in (None, row["address"])
        and given.band in (None, row["band"])
        and (not typed or any(signal["category"] in categories for signal in row["signals"]))
    ]
    notes = [f"These are {given.limit} of {len(rows)} functions."] if len(rows) > given.limit else []
    if not rows:
        notes.append(f"{address} has no such signal." if address else "No function has such a signal.")
    shown = [row | {"signals": _brief(row["signals"], None if address else _SIGNALS)} for row in rows[: given.limit]]
    if address and rows:
        notes.append("trace_data_flow with this target spells out each path.")
    return result | {"ranking": shown, "notes": notes + result["notes"]}


def _brief(signals: list[Result], most: int | None) -> list[Result]:
    return [{key: signal[key] for key in ("id", "weight", "ref", "detail")} for signal in signals[:most]]
