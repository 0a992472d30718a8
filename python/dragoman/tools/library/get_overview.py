from collections import Counter

from dragoman.inputs import Input
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_MOST_OF_A_KIND = 20
_MOST_ROWS = 40


@tool(Effect.READS)
def get_overview(call: Call, given: Input) -> Result:
    """What the program is: mitigations, packing, entropy, crypto constants, indicators, imports by capability."""
    from dragoman.analysis.triage import describe

    result = describe(call.workspace, call.task)
    seen: Counter[str] = Counter()
    indicators = []
    for row in result["indicators"]:
        seen[row["kind"]] += 1
        indicators += [row] * (seen[row["kind"]] <= _MOST_OF_A_KIND)
    shown = {"indicators": indicators, **{key: result[key][:_MOST_ROWS] for key in ("crypto", "sections")}}
    notes = [
        f"These are {len(rows)} of {len(result[key])} rows of {key}; `dragoman triage --json` lists them all."
        for key, rows in shown.items()
        if len(rows) < len(result[key])
    ]
    return result | shown | {"notes": notes}
