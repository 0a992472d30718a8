from contextlib import closing

from pydantic import Field

from dragoman.diff import partner
from dragoman.engine.projects import locate
from dragoman.errors import InputError
from dragoman.inputs import Input, Number, Target
from dragoman.text import one_line
from dragoman.tools.call import Call
from dragoman.tools.registry import Effect, Result, tool
from dragoman.workspace.headless import HeadlessWorkspace


class DiffBuilds(Input):
    function: Target = Field("", description="Show its pseudo-C diff")
    old: str = Field("", description="The older build; by default, the build last compared")
    limit: Number = Field(30, ge=1, le=1_000_000)


@tool(Effect.READS)
def diff_builds(call: Call, given: DiffBuilds) -> Result:
    """Compare with another build or version, as for a patch: the changed, added and removed functions,
    and the code if there are few.
    """
    from dragoman.diff import report
    from dragoman.diff.compare import Comparison

    other = _other_build(call, given.old)
    with closing(HeadlessWorkspace(other.location, call.task)) as workspace:
        if workspace.local_only and not call.workspace.local_only and call.author != "analyst":
            raise InputError("The other build is marked local-only and this one is not. Mark both, or neither.")
        if call.chat is not None and (hosts := partner.unconsented_hosts(call.workspace, workspace)):
            raise InputError(
                f"The analyst has not agreed to send the other build's code to {hosts[0]}. That is under Compare With, "
                "in the Diff view."
            )
        old, new = (workspace, call.workspace) if other.is_older else (call.workspace, workspace)
        comparison = Comparison(old, new, call.task)
        if given.function:
            function = report.find_function(comparison, given.function, prefer_old=not other.is_older)
            result = report.function_diff(comparison, function, call.task)
        else:
            result = report.overview(comparison, given.limit) | report.small_diffs(comparison, call.task)
        side = f"This program is the {'new' if other.is_older else 'old'} build, and the only one to cite."
        side += f" The other is {one_line(workspace.facts.about['name'], 60)}, {workspace.build[:8]}."
        return result | {"notes": [side, *result.get("notes", ()), *report.notes(comparison)]}


def _other_build(call: Call, typed: str) -> partner.Partner:
    """In a chat the analyst chooses the file, or a binary's text could have the model read any other."""
    if typed and (call.author == "analyst" or call.author.startswith("mcp")):
        return partner.Partner(locate(typed), is_older=True)
    known = partner.recalled(call.workspace)
    if known is None or (typed and typed not in (str(known.location.binary), known.location.path)):
        raise InputError(
            "The analyst chooses the other build, in the Diff view or with `dragoman diff OLD NEW`. "
            "After that, call this without `old`."
        )
    return known
