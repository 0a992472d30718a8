"""Cross-compiles the fixtures from our own C, stripped, and keeps them between runs."""

import hashlib
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from dragoman import paths
from filelock import FileLock

SOURCES = Path(__file__).parent.parent / "fixtures"
TARGETS = {
    "elf": "x86_64-linux-gnu",
    "static": "x86_64-linux-musl",
    "pe": "x86_64-windows-gnu",
    "arm": "arm-linux-gnueabihf",
    "mips": "mips-linux-gnueabihf",
    "macho": "x86_64-macos",
    "msvc": "x86_64-windows-msvc",
}


def build(source="vault.c", target="elf", *flags, strip=True):
    flags = ["-O1", "-fno-builtin", "-fno-sanitize=all", "-fno-stack-protector", "-U_FORTIFY_SOURCE", *flags]
    flags += ["-std=gnu++23" if Path(source).suffix == ".cpp" else "-std=gnu23"]
    flags += ["-s"] if strip else []
    flags += ["-nostdlib", "-Wl,--entry=main", "-Wl,--subsystem,console"] if target == "msvc" else []
    key = hashlib.sha256(
        (SOURCES / source).read_bytes() + repr([target, flags, version("ziglang")]).encode()
    ).hexdigest()[:16]
    folder = paths.private_folder(paths.downloads() / "test-programs" / key)
    binary = folder / (Path(source).stem + ".exe" * (target in ("pe", "msvc")))
    with FileLock(folder / "lock"):
        if not (folder / "done").exists():
            command = [sys.executable, "-m", "ziglang", "cc", "-target", TARGETS[target], *flags]
            subprocess.run([*command, SOURCES / source, "-o", binary], check=True)
            (folder / "done").touch()
    return binary
