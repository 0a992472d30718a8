"""Propose names for unnamed handlers from tables that pair a name string with a function pointer, such as command and
method tables. With preview=true, only list the pairs."""

import re


def text_at(address):
    try:
        text = "".join([chr(byte) for byte in read_bytes(address, 200)]).split("\0")[0]
    except ValueError:
        return ""
    return text if re.fullmatch(r"[ -~]+", text) else ""


def pairs(words, functions):
    """A run that alternates between texts and functions is read in the order that it starts with."""
    found, taken = [], 0
    for position, word in enumerate(words):
        function = functions.get(word) or functions.get(word - 1)  # Thumb code is pointed to one byte in
        for beside in [position - 1, position + 1] if function else []:
            text = text_at(words[beside]) if taken <= beside < len(words) and words[beside] not in functions else ""
            if text:
                found.append((function, text))
                taken = beside + 1
                break
    return found


def main(prefix: str = "", preview: bool = False):
    _, order, bits = get_program_summary()["language"].split(":")[:3]
    size, step = int(bits) // 8, -1 if order == "LE" else 1
    functions = {int(item["address"].split(":")[-1], 16): item for item in query("/function")}
    names = {}
    for section in query("/function[not @named]/referenced-by::datavar/^section"):
        data = read_bytes(section["address"], min(section["size"], 1 << 22))
        words = [int(data[at : at + size][::step].hex(), 16) for at in range(0, len(data) - size + 1, size)]
        for function, text in pairs(words, functions):
            if re.fullmatch(r"[A-Za-z_][\w.-]+", text):
                names.setdefault(function["address"], set()).add(prefix + re.sub(r"\W", "_", text))
    rows = []
    for item in query("/function[not @named and not @thunk]"):
        if len(names.get(item["address"], [])) == 1:
            rows.append({"address": item["address"], "called": names[item["address"]].pop()})
    if preview or not rows:
        return rows
    reason = "A table pairs it with this name."
    return edit_binary(
        [{"op": "rename", "target": row["address"], "value": row["called"], "reason": reason} for row in rows]
    )
