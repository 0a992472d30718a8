"""Counts false alarms of the check for text aimed at an AI: python bench/hostile_text.py /usr/bin /usr/lib"""

import re
import sys
from pathlib import Path

from dragoman.analysis.injection import aimed_at_ai

STRING = re.compile(rb"[\t\n -~]{8,}")


def main(folders: list[str]) -> None:
    programs = strings = alarms = 0
    for file in sorted({file for folder in folders for file in Path(folder).glob("*") if not file.is_symlink()}):
        if not file.is_file() or not (data := file.read_bytes()).startswith((b"\x7fELF", b"MZ")):
            continue
        texts = STRING.findall(data)
        programs, strings = programs + 1, strings + len(texts)
        if aimed_at_ai(b" . ".join(texts).decode()):
            for text in filter(aimed_at_ai, map(bytes.decode, texts)):
                alarms += 1
                print(f"{file}: {aimed_at_ai(text)}: {text[:200]!r}")
    print(f"{alarms} alarms in {strings:,} strings of {programs:,} programs")


if __name__ == "__main__":
    main(sys.argv[1:])
