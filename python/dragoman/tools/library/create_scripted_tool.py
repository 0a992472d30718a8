from pydantic import Field

from dragoman.errors import InputError
from dragoman.inputs import Input
from dragoman.scripts import active, indexes
from dragoman.scripts.library import Library
from dragoman.scripts.search import call_form
from dragoman.store.scripts import Script
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool


class CreateScriptedTool(Input):
    name: str
    description: str = ""
    code: str
    index: str = Field("", description="Fill this index with the returned rows")
    flat_api: bool = Field(False, description="Unsandboxed Ghidra API; needs approval")


@tool(Effect.WRITES_NOTES, always_active=True)
def create_scripted_tool(call: Call, given: CreateScriptedTool) -> Result:
    """Save Python as a tool: def main(typed arguments) returns the result. It calls tools as functions, query(bnql) for
    all rows, read_bytes(address, length). run_script {code} runs code once.
    """
    library = Library(call.workspace)
    script = library.save(Script(given.name, given.description, given.code, given.flat_api, call.author))
    result: Result = {"name": script.name, "revision": script.revision}
    notes = [] if library.may_run(script) else ["It cannot run until the analyst approves it in the Scripts view."]
    try:
        registered, dropped = active.register(call.workspace, script.name)
        result["call"] = call_form(registered)
        notes += [f"{dropped} gave up its slot."] if dropped else []
    except InputError as error:
        notes.append(f"{error} Until then, run it with run_script {{name}}.")
    if given.index:
        result |= indexes.fill(call, given.index, script, {})
    return result | {"notes": notes + result.get("notes", [])}
