from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dragoman.errors import InputError
from dragoman.inputs import Input, parse_json
from dragoman.scripts import indexes
from dragoman.scripts.library import Library
from dragoman.scripts.run import run
from dragoman.scripts.source import tidied
from dragoman.store.scripts import Script
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

# Small models send an object as JSON text.
_FROM_TEXT = BeforeValidator(lambda value: parse_json(value) if isinstance(value, str) else value)


class RunScript(Input):
    code: str = ""
    name: str = Field("", description="A saved script, instead of code")
    arguments: Annotated[dict[str, Any], _FROM_TEXT] = Field({}, description="For its main()")
    index: str = Field("", description="Fill this index from the result: dicts with address")


@tool(Effect.PROPOSES)
def run_script(call: Call, given: RunScript) -> Result:
    """Run sandboxed Python once, in place of many tool calls. The last expression is the result. Tools are functions
    that return dicts, as in get_function(target)['code']; query(bnql) gives every row, and read_bytes(address, length)
    bytes. Addresses are hex strings.
    """
    if bool(given.code) == bool(given.name):
        raise InputError("Give either `code`, or the `name` of a saved script.")
    script = Library(call.workspace).get(given.name) if given.name else Script("", "", tidied(given.code))
    if given.index:
        return indexes.fill(call, given.index, script, given.arguments)
    return run(call, script, given.arguments)
