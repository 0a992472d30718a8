"""Propose names for unnamed functions from their own name (__func__), which they pass to a log or assert function.
`position` is that argument's, counting from 1."""

import re


def main(logger: str, position: int = 1):
    calls = f"/callable[@address == {get_function(logger)['address']!r}]/called-by::call"
    said = {}
    for argument in query(f"{calls}/argument[@position == {position} and @constant]"):
        if re.fullmatch(r"[A-Za-z_]\w{2,}", argument.get("string", "")):
            said.setdefault(argument["function"], set()).add(argument["string"])
    # A function that gives several names, or a name that several give, is the mark of inlining.
    givers = {}
    for names in said.values():
        for name in names:
            givers[name] = givers.get(name, 0) + 1
    edits = []
    for function in query(f"{calls}/^function[not @named]"):
        names = list(said.get(function["name"], []))
        if len(names) == 1 and givers[names[0]] == 1:
            reason = f"It passes this name to {logger}."
            edits.append({"op": "rename", "target": function["address"], "value": names[0], "reason": reason})
    return edit_binary(edits) if edits else "No unnamed function passes a name of its own in that position."
