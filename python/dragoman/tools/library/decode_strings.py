from collections import defaultdict

from pydantic import Field

from dragoman.inputs import Input, Number, Target
from dragoman.text import counted, one_line, without_annotations
from dragoman.tools.call import Call
from dragoman.tools.library.emulate_function import MOST_STEPS
from dragoman.tools.registry import Effect, Result, tool

_MOST_IN_A_COMMENT = 12


class DecodeStrings(Input):
    target: Target = Field("", description="The decoder; by default, all likely ones")
    comment: bool = True
    steps: Number = Field(1_000_000, ge=1, le=MOST_STEPS)


@tool(Effect.PROPOSES)
def decode_strings(call: Call, given: DecodeStrings) -> Result:
    """Recover encrypted and stack-built strings by emulating each call site, and propose comments."""
    from dragoman.analysis.emulation.decode import Decoding
    from dragoman.analysis.flow.parts import name_of
    from dragoman.analysis.flow.whole import Flow

    flow, facts = Flow(call.workspace, call.task), call.workspace.facts
    decoding = Decoding(flow, call.task, flow.resolve(given.target) if given.target else None, given.steps)
    shown, found = facts.addresses.format, decoding.recover()
    rows = [
        {
            "address": shown(item.site),
            "function": name_of(facts, item.function),
            "text": item.text,
            "decoder": "built in place" if item.decoder is None else name_of(facts, item.decoder),
        }
        for item in found
    ]
    notes = [] if found else ["No text came out. A key may come from outside; try emulate_function with one."]
    if decoding.missed:
        sites = ", ".join(map(shown, decoding.missed[:10]))
        notes.append(f"{counted(len(decoding.missed), 'call site')} not emulated ({sites}). More `steps` may help.")
    if decoding.untried:
        advice = "More `steps` may help." if given.target else "Name one as `target`."
        notes.append(f"{counted(decoding.untried, 'function')} not tried, or only in part. {advice}")
    if found and not decoding.missed and not decoding.untried:
        notes.append(
            "Every call to these decoders was emulated." + " No other function looks like one." * (not given.target)
        )
    proposals = _propose(call, [(item.site, item.text) for item in found]) if given.comment else []
    if proposals:
        notes.append(f"{counted(len(proposals), 'comment')} proposed. Nothing changes until the analyst confirms.")
    return {"strings": rows, "proposals": proposals, "notes": notes}


def _propose(call: Call, found: list[tuple[int, str]]) -> list[int]:
    """A comment that is already there is kept, with the new text after it."""
    from dragoman.edits.propose import propose

    facts, lines = call.workspace.facts, defaultdict(list)
    for site, text in found:
        lines[site].append(without_annotations(f'Decoded: "{one_line(text, 300)}"'))
    edits = []
    for site, own in lines.items():
        old = facts.value("SELECT text FROM comments WHERE address = ? AND kind = 'pre'", (site,)) or ""
        if new := [line for line in own[:_MOST_IN_A_COMMENT] if line not in old]:
            value = "\n".join([old, *new]).strip()
            target = facts.addresses.format(site)
            edits.append({"op": "comment", "target": target, "value": value, "kind": "pre", "reason": "Emulation"})
    ids = [row["id"] for row in propose(call.workspace, edits, call.author, call.task).rows] if edits else []
    call.proposals += ids
    return ids
