"""The standard streams and the arguments, as the user's terminal or CI job provides them."""

import codecs
import locale
import os
import sys

from dragoman.files import decoded


def prepare() -> None:
    _follow_the_locale()
    if sys.stdin is None:  # some job runners close it
        sys.stdin = open(os.devnull, encoding="utf-8")  # noqa: PTH123, SIM115 - for the life of the process
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def _follow_the_locale() -> None:
    """Since 3.15 Python takes arguments, file names and streams for UTF-8, though the terminal and Java use GBK, say.

    That is settled when the interpreter starts, so it has to start again.
    """
    is_chosen = os.environ.get("PYTHONUTF8") or "utf8" in sys._xoptions
    if os.name != "posix" or not sys.flags.utf8_mode or is_chosen:
        return
    try:
        encoding = codecs.lookup(locale.getencoding()).name
    except LookupError:
        return
    if encoding not in ("utf-8", "ascii"):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "0"})


def read_stdin() -> str:
    encoding = "utf-8" if sys.stdin.encoding == "ascii" else sys.stdin.encoding
    return decoded(sys.stdin.buffer.read(), "The input", encoding)
