from typing import Annotated, Any

from typer import Option

from dragoman.cli.program import on_program
from dragoman.errors import DragomanError
from dragoman.facts.summary import summary
from dragoman.tools.call import Call
from dragoman.workspace.headless import HeadlessWorkspace


@on_program
def command(
    call: Call, finish: Annotated[bool, Option("--finish", help="Finish an analysis that was cut short.")] = False
) -> dict[str, Any]:
    """Import, analyse and index a program, so that later commands answer at once."""
    from dragoman.analysis.overview import limits
    from dragoman.search import meaning

    workspace = call.workspace
    if finish and not summary(workspace.facts)["analysis_complete"]:
        if not isinstance(workspace, HeadlessWorkspace):
            raise DragomanError("The program is open in a Ghidra window. Finish the analysis there.")
        workspace.finish_analysis(call.task)
    notes = workspace.need_all_details(call.task)
    meaning.prepare(workspace, call.task)
    location = workspace.location
    assert location  # a command opens only what is in a project
    project = f"{location.project}:{location.path or '/' + workspace.facts.about['name']}"
    return summary(workspace.facts) | {"project": project, "notes": workspace.notes() + limits(workspace.facts) + notes}
