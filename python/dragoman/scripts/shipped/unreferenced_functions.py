"""List functions that nothing calls, points to or exports, largest first: dead code, hidden features or missed
references."""


def main(smallest: int = 16):
    unused = f"not @thunk and not @exported and @size >= {smallest} and not referenced-by::*"
    functions = query(f"/function[{unused}]/sort(@size, desc)")
    return [{"address": item["address"], "name": item["name"], "size": item["size"]} for item in functions]
