"""Rank the unnamed functions that are called most, with the imports and strings of each: the helpers to name first."""


def main(count: int = 15):
    rows = []
    for item in search_binary("/function[not @named and not @thunk]/sort(@callers, desc)", count)["rows"]:
        function = f"/function[@address == {item['address']!r}]"
        rows.append(
            {
                "address": item["address"],
                "name": item["name"],
                "callers": item["callers"],
                "size": item["size"],
                "imports": [callee["name"] for callee in query(f"{function}/calls::import")[:6]],
                "strings": [string["value"][:60] for string in query(f"{function}/uses::string")[:4]],
            }
        )
    return rows
