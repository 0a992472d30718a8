"""List each instruction that reads, writes or takes the address of a global variable, with its function."""


def main(target: str):
    address = get_data_dump(target, 1)["address"]
    item = f"/datavar[@address == {address!r}]"
    rows = {}
    for axis, access in [("written-by", "write"), ("read-by", "read"), ("used-by", "address")]:
        for found in query(f"{item}/{axis}::instruction"):
            row = rows.get(found["address"])
            if row is None:
                rows[found["address"]] = {
                    "address": found["address"],
                    "access": access,
                    "function": found["function"],
                    "instruction": found["name"],
                }
            elif access == "read":
                row["access"] = "read and write"
    return list(rows.values())
