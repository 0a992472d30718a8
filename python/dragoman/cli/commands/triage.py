from typing import Annotated, Any

from typer import Option

from dragoman.cli.gate import gated
from dragoman.text import counted, one_line
from dragoman.tools.call import Call

_SHOWN = 15
_SIGNALS = 3


@gated("triage")
def command(
    call: Call,
    limit: Annotated[int | None, Option(min=1, help="Show this many functions: by default 15, or all in JSON.")] = None,
    as_json: bool = False,
) -> dict[str, Any] | str:
    """What a program is, how it is hardened, and which functions to review first."""
    from dragoman.analysis.triage import triage

    result = triage(call.workspace, call.task, limit)
    return result if as_json else _as_text(result, limit or _SHOWN)


def _as_text(result: dict[str, Any], limit: int) -> str:
    overview, ranking = result["overview"], result["ranking"]
    counts = ", ".join(counted(overview[f"{noun}s"], noun) for noun in ("function", "import", "export", "string"))
    lines = [f"{overview['name']}: {overview['format']}, {overview['language']}; {counts}"]
    lines.append("Hardening: " + ", ".join(f"{row['name']} {row['state']}" for row in overview["mitigations"]))
    lists = {
        "Packing": overview["packing"],
        "Imports": [f"{row['capability']}: {', '.join(row['imports'])}" for row in overview["capabilities"]],
        "Cryptography": [f"{row['address']}  {row['algorithm']}" for row in overview["crypto"]],
        "Indicators": [f"{row['address']}  {row['kind']:8} {row['value']}" for row in overview["indicators"]],
    }
    for title, items in lists.items():
        more = [f"and {len(items) - _SHOWN:,} more, which --json lists"] * (len(items) > _SHOWN)
        lines += ["", title, *(f"  {one_line(item, 150)}" for item in [*items[:_SHOWN], *more])] if items else []
    bands = ", ".join(f"{count:,} {band}" for band, count in result["bands"].items())
    lines += ["", f"Review first ({bands}; coverage {result['coverage']['score']:.0%})"]
    for row in ranking[:limit]:
        lines.append(f"{row['rank']:3}. {row['score']:3.0f} {row['band']:8} {row['address']}  {one_line(row['name'])}")
        lines += [f"{s['weight']:+12.0f}  {s['site']}  {one_line(s['detail'], 200)}" for s in row["signals"][:_SIGNALS]]
    return "\n".join([*lines, "", *(f"Note: {note}" for note in result["notes"])])
