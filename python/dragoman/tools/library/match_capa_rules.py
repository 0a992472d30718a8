from importlib.util import find_spec

from dragoman import paths
from dragoman.errors import InputError
from dragoman.inputs import Input
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_MOST_PLACES = 8


@tool(Effect.READS)
def match_capa_rules(call: Call, given: Input) -> Result:
    """Capabilities and ATT&CK techniques of an x86 ELF or PE program, such as malware, by the analyst's capa rules."""
    facts, folder = call.workspace.facts, paths.home() / "rules" / "capa"
    if find_spec("capa") is None:
        raise InputError("capa is not installed. Install Dragoman with its `capa` extra.")
    if not any(folder.rglob("*.yml")):
        raise InputError(f"There are no capa rules. Unpack a release of mandiant/capa-rules into {folder}.")
    if not (facts.about["language"].startswith("x86") and facts.about["format"].endswith(("(ELF)", "(PE)"))):
        raise InputError("capa reads only x86 programs in ELF or PE files. get_overview works on any.")
    with call.workspace.engine(call.task) as engine:
        from dragoman.engine.java.capa_rules import CapaRules

        matches = engine.part(CapaRules).match(folder, call.task)
    rows = [
        {
            "capability": match.rule,
            "namespace": match.namespace,
            "techniques": match.techniques,
            "matches": len(match.addresses) or 1,
            "addresses": list(map(facts.addresses.format, match.addresses[:_MOST_PLACES])),
        }
        for match in sorted(matches)
    ]
    return {"capabilities": rows}
