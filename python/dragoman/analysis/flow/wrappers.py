"""Recognises a program's own printf- and scanf-like functions, so that their callers' formats can be read."""

from dragoman.analysis.flow.lift import Body, Call
from dragoman.analysis.flow.models import Model
from dragoman.analysis.flow.values import bare


def model_of(body: Body, calls: list[Call]) -> Model | None:
    """For a function that hands its format and a va_list on, and keeps no text of its own."""
    inner = [call for call in calls if call.summary.model and "list" in call.summary.model]
    if not inner:
        return None
    call, arguments = inner[0], body.program.arguments
    model = dict(call.summary.model)

    def own(index: int) -> int | None:
        value = bare(call.arguments[arguments[index]])
        return arguments.index(value.detail) if value.op == "INPUT" and value.detail in arguments else None

    for key in ("format", "to"):
        if key in model:
            model[key] = own(model[key])
            if model[key] is None:
                return None
    if "copies" in model:
        model["copies"] = [position for index in model["copies"] if (position := own(index)) is not None]
    if "size" in model:
        index = int(model.pop("size")[0][1:])
        size = call.arguments[arguments[index]]
        if own(index) is not None or (size.const is not None and size.signed >= 0):
            model["size"] = [str(size.const) if size.const is not None else f"a{own(index)}"]
        elif size.const is None:
            return None
        else:
            model |= {"name": "sprintf", "result": "count"}
    if (position := own(model.pop("list"))) is not None:
        model["list"] = position
    else:
        model["name"] = model.get("shown", model["name"]) if model["name"].startswith("v") else model["name"]
    return model
