"""Tabulate the constant numbers and strings that each call site passes to a function or import."""


def main(target: str):
    function = get_function(target)
    calls = query(f"/callable[@address == {function['address']!r}]/called-by::call")
    return [
        {"address": call["address"], "function": call["function"], "arguments": call.get("arguments", "")}
        for call in calls
    ]
