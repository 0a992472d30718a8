from dragoman.inputs import Input
from dragoman.scripts.library import Library, usual_name
from dragoman.scripts.search import call_form, library_tools, ranked
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool

_MOST_SHOWN = 5


class SearchToolLibrary(Input):
    query: str = ""


@tool(Effect.READS, always_active=True)
def search_tool_library(call: Call, given: SearchToolLibrary) -> Result:
    """Find more tools by purpose, such as triage, data flow or crypto."""
    tools = [tool for tool in library_tools(call.workspace) if call.chat is not None or not tool.needs_chat]
    named = [tool for tool in tools if tool.name == usual_name(given.query)]
    best = (named + [tool for tool in ranked(tools, given.query) if tool not in named])[:_MOST_SHOWN]
    rows = [{"name": tool.name, "call": call_form(tool), "description": tool.description} for tool in best]
    result: Result = {"tools": rows, "others": [tool.name for tool in tools if tool not in best]}
    if named and (script := Library(call.workspace).find(named[0].name)):
        result["source"] = script.source
    notes = [] if call.chat is None else ["register_tool makes one callable."]
    return result | {"notes": [*notes, "Search for a script's name to read its source."]}
