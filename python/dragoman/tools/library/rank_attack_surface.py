from typing import Annotated, Literal

from pydantic import Field

from dragoman.errors import InputError
from dragoman.facts.targets import resolve_function
from dragoman.inputs import Input, Target, spellings
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool


class RankAttackSurface(Input):
    limit: int = Field(10, ge=1)
    band: Annotated[Literal["critical", "high", "medium", "low"] | None, spellings()] = None
    category: str = ""
    target: Target = Field("", description="One function, in detail")


@tool(Effect.READS)
def rank_attack_surface(call: Call, given: RankAttackSurface) -> Result:
    """Functions by priority for security review, with the signals behind each score."""
    from dragoman.analysis.signals import CATEGORIES
    from dragoman.analysis.triage import attack_surface

    facts = call.workspace.facts
    typed = given.category.strip().lower().replace("-", "_").replace(" ", "_")
    categories = [category for category in CATEGORIES if typed in category]
    if not categories:
        raise InputError(f"There is no category {one_line(typed, 40)!r}. Use one of {', '.join(CATEGORIES)}.")
    address = facts.addresses.format(resolve_function(facts, given.target).address) if given.target else None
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
    return result | {"ranking": rows[: given.limit], "notes": notes + result["notes"]}
