"""What library functions do, and what their constant arguments mean."""

import re
from functools import cache

from dragoman.knowledge import files

# Taken off one at a time, in this order, until a known name is left.
_DECORATIONS = [
    re.compile(pattern)
    for pattern in (
        r"^(FID_conflict:|_*imp_|_o_|thunk_)|[@$].*", r"^_+(isoc\d\d_|libc_|GI_+|IO_|xpg_|mingw_|ms_)?|_+$",
        r"_(chk|2|unlocked|nolock|time64)$", r"_[rsl]$", r"(?<=[a-z\d])[AW]$", r"(i?64|32)$", r"Ex$", r"^Zw",
    )
]  # fmt: skip
_OTHER_FORMS = [(re.compile(old), new) for old, new in ((r"^(?=[A-Z])", "Nt"), (r"^w", ""), (r"[fl]$", ""))]


@cache
def descriptions() -> dict[str, str]:
    """By usual name. What follows a semicolon is only further words to search by."""
    return {name: description for _, names, description in files.rows("apis-*.tsv") for name in names.split()}


@cache
def groups() -> dict[str, str]:
    """By usual name: the capability, such as network or registry."""
    return {name: group for group, names, _ in files.rows("apis-*.tsv") for name in names.split()}


def usual_name(name: str) -> str | None:
    """`open` for `__open64_2`, and `CreateFile` for `CreateFileW`; None for a function that is not known."""
    known = descriptions()
    for decoration in _DECORATIONS:
        if name in known:
            return name
        name = decoration.sub("", name)
    forms = [name, *(old.sub(new, name) for old, new in _OTHER_FORMS)]
    return next((form for form in forms if form in known), None)


@cache
def arguments(platform: str) -> dict[tuple[str, int, int], str]:
    """By function, position from 1 and value. `platform` is linux, windows or macos."""
    return {
        (function, int(position), int(value, 0) & 0xFFFFFFFF): meaning
        for _, platforms, places, values, meaning in files.rows("arguments.tsv")
        if platforms == "*" or platform in platforms.split()
        for function, position in (place.split(":") for place in places.split())
        for value in values.split()
    }
