"""Outline the tree of calls below a function, or with callers=true the tree of callers above it."""


def main(target: str, depth: int = 3, callers: bool = False):
    axis = "called-by" if callers else "calls"
    lines, seen = [], set()

    def walk(item, level):
        again = item["address"] in seen
        seen.add(item["address"])
        place = "import" if item["type"] == "import" else item["address"]
        lines.append(f"{'  ' * level}{item['name']} {place}{' (see above)' if again and place != 'import' else ''}")
        if not again and level < depth:
            for next_item in query(f"/callable[@address == {item['address']!r}]/{axis}::callable"):
                walk(next_item, level + 1)
        elif not again:
            seen.remove(item["address"])  # it may yet be met higher up, where there is room for its calls

    walk(get_function(target) | {"type": "function"}, 0)
    return "\n".join(lines)
