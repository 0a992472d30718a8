from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from dragoman.cli.output import tell
from dragoman.cli.program import on_program, output_file
from dragoman.errors import InputError
from dragoman.spreadsheet import cell_value, write_csv
from dragoman.tools import registry
from dragoman.tools.call import Call

command = Typer(help="Keep named tables of program items.", no_args_is_help=True)

Name = Annotated[str, Argument(help="The index.")]
Targets = Annotated[list[str] | None, Argument(help="Names or addresses.")]
Query = Annotated[str, Option(help="BNQL that selects the items.")]


def _manage(call: Call, action: str, **arguments: Any) -> dict[str, Any]:
    result = registry.find("manage_binary_index")(call, {"action": action, **arguments})
    for note in result.pop("notes", ()):
        tell(note)
    return result


@command.command("list")
@on_program
def list_indexes(call: Call) -> Any:
    """Every index, with its size."""
    return _manage(call, "list")["indexes"]


@command.command()
@on_program
def show(
    call: Call, name: Name, csv: Annotated[Path | None, Option(help="Write the rows to this file.")] = None
) -> Any:
    """An index's rows."""
    rows = _manage(call, "show", name=name)["rows"]
    if csv:
        write_csv(output_file(call.workspace, csv), rows)
    return {"file": str(csv), "rows": len(rows)} if csv else rows


@command.command()
@on_program
def add(
    call: Call,
    name: Name,
    targets: Targets = None,
    query: Query = "",
    column: Annotated[list[str] | None, Option(help="NAME=VALUE to set on the rows; repeatable.")] = None,
) -> Any:
    """Add items, creating the index if need be. An index filled by a query can be refreshed."""
    if any("=" not in pair for pair in column or ()):
        raise InputError("Write each --column as NAME=VALUE.")
    metadata = {key: cell_value(text) for key, text in (pair.split("=", 1) for pair in column or ())}
    return _manage(call, "add", name=name, targets=targets, query=query, metadata=metadata)


@command.command()
@on_program
def remove(call: Call, name: Name, targets: Targets = None, query: Query = "") -> Any:
    """Take items out of an index."""
    return _manage(call, "remove", name=name, targets=targets, query=query)


@command.command()
@on_program
def refresh(call: Call, name: Name) -> Any:
    """Run an index's query or script again. Rows added by hand stay."""
    return _manage(call, "refresh", name=name)


@command.command()
@on_program
def rename(call: Call, name: Name, new_name: str) -> Any:
    """Give an index another name."""
    indexes = call.workspace.store.indexes
    indexes.rename(indexes.get(name), new_name)
    return {"name": indexes.get(new_name).name}


@command.command()
@on_program
def delete(call: Call, name: Name) -> Any:
    """Delete an index and its rows."""
    indexes = call.workspace.store.indexes
    index = indexes.get(name)
    indexes.delete(index)
    return {"deleted": index.name, "size": index.size}
