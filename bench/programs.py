"""Links the system's static libraries into stripped programs, each with a copy that keeps its symbols."""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple


class Library(NamedTuple):
    archive: str
    package: str  # Debian's
    needs: str = ""


COMPILER = "/usr/bin/gcc"  # only as a linker: Debian's own knows where its libraries are
LIBRARIES = {
    "lua": Library("lua5.4", "liblua5.4-dev"),
    "sqlite": Library("sqlite3", "libsqlite3-dev"),
    "crypto": Library("crypto", "libssl-dev"),
    "zlib": Library("z", "zlib1g-dev"),
    "png": Library("png16", "libpng-dev", "z"),
    "archive": Library("archive", "libarchive-dev", "z bz2 lzma nettle xml2 :libacl.so.1 :libzstd.so.1 :liblz4.so.1"),
    "tcl": Library("tcl8.6", "tcl8.6-dev", "z"),
    "readline": Library("readline", "libreadline-dev", "tinfo"),
    "magic": Library("magic", "libmagic-dev", "z bz2 lzma"),
    "expat": Library("expat", "libexpat1-dev"),
    "yaml": Library("yaml", "libyaml-dev"),
    "xml2": Library("xml2", "libxml2-dev", "z lzma icuuc"),
    "pcre2": Library("pcre2-8", "libpcre2-dev"),
    "fontconfig": Library("fontconfig", "libfontconfig-dev", "freetype expat"),
    "jpeg": Library("jpeg", "libjpeg-dev"),
    "crypt": Library("crypt", "libcrypt-dev"),
    "tinfo": Library("tinfo", "libncurses-dev"),
}


def build(name: str, folder: Path) -> Path:
    library, stripped, whole = LIBRARIES[name], folder / name, folder / f"{name}.sym"
    if stripped.exists():
        return stripped
    archive = Path(_output(COMPILER, f"-print-file-name=lib{library.archive}.a").strip())
    if not archive.exists():
        sys.exit(f"{archive.name} is missing. On Debian, install {library.package}.")
    folder.mkdir(parents=True, exist_ok=True)
    main = folder / "main.c"
    main.write_text("int main(void) { return 0; }\n")
    shared = [f"-l{needed}" for needed in f"{library.needs} m dl pthread".split()]
    _output(COMPILER, "-no-pie", "-o", whole, main, "-Wl,--whole-archive", archive, "-Wl,--no-whole-archive", *shared)
    _output("strip", whole, "-o", stripped)
    return stripped


def symbols(program: Path) -> dict[str, set[int]]:
    """Where each function is. The compiler's pieces, such as `name.part.0`, count as `name`."""
    found = defaultdict(set)
    for line in _output("nm", "--defined-only", f"{program}.sym").splitlines():
        address, kind, name = line.split()
        if kind in "tT":
            found[name.partition(".")[0]].add(int(address, 16))
    return dict(found)


def called(program: Path) -> set[int]:
    return {int(target, 16) for target in re.findall(r"\tcall +([0-9a-f]+) ", _output("objdump", "-d", program))}


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
