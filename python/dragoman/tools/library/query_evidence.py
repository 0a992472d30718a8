from pydantic.json_schema import SkipJsonSchema

from dragoman.inputs import Input, Target
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool


class QueryEvidence(Input):
    op: str
    target: Target = ""
    other: Target = ""
    # The op `help` names these, so the schema need not.
    text: SkipJsonSchema[str] = ""
    capture: SkipJsonSchema[str] = ""
    kind: SkipJsonSchema[str] = ""
    direction: SkipJsonSchema[str] = ""
    depth: SkipJsonSchema[int] = 0
    limit: SkipJsonSchema[int] = 0
    offset: SkipJsonSchema[int] = 0


@tool(Effect.READS)
def query_evidence(call: Call, given: QueryEvidence) -> Result:
    """Stored evidence and runtime captures. op: explain (dossier), search, xrefs, reach, vtable, claims,
    contradictions, gaps, worklist, captures, timeline, compare, or help for all.
    """
    from dragoman.evidence.vocabulary import ask

    return ask(given.model_dump(exclude_defaults=True), call.workspace, task=call.task)
