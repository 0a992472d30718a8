"""Makes .venv for a checkout and keeps it in step with pyproject.toml. The launchers run it.

Usage: python bootstrap.py [EXTRA...]

It only adds to an environment that works, so a failed or interrupted run spoils nothing. It must start on any
Python 3, and it leaves stdin and stdout alone, because an MCP client may own them.
"""

import os
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# The launchers compare these two with the checkout, and start this script only when they differ.
INSTALLED_PROJECT = ENVIRONMENT / "installed.toml"
INSTALLED_PLACE = ENVIRONMENT / "installed.place"
INSTALLED_EXTRAS = ENVIRONMENT / "installed.extras"
OLDEST_PYTHON = (3, 15)


def say(message):
    print(f"dragoman: {message}", file=sys.stderr, flush=True)


def run(*command, quiet=False):
    output = subprocess.DEVNULL if quiet else sys.stderr
    try:
        words = [str(word) for word in command]
        return subprocess.call(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=ROOT) == 0
    except OSError:
        return False


def is_recent(python):
    return run(python, "-I", "-c", f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})", quiet=True)


def hand_over_to_newer_python():
    for minor in range(20, OLDEST_PYTHON[1] - 1, -1):
        python = shutil.which(f"python3.{minor}")
        if python and is_recent(python):
            sys.exit(subprocess.call([python, __file__, *sys.argv[1:]]))
    sys.exit(f"dragoman: Python 3.15 or newer is needed, and this is {sys.version.split()[0]}. Install a newer one.")


def lock(file):
    """Wait for the lock on an open file. The system frees it when this process ends."""
    waiting = False
    while True:
        try:
            if os.name == "nt":
                import msvcrt

                return msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            import fcntl

            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            if not waiting:
                say("waiting for another start to finish installing")
            waiting = True
            time.sleep(0.1)


def text_of(file):
    return file.read_text("utf-8") if file.exists() else ""


def requirements(project_text):
    """The parts of pyproject.toml that an install depends on."""
    import tomllib

    try:
        tables = tomllib.loads(project_text)
    except tomllib.TOMLDecodeError as error:
        sys.exit(f"dragoman: pyproject.toml is not valid TOML: {error}. Correct it and start again.")
    return tables.get("project"), tables.get("build-system")


def find_pip():
    """A pip that installs into the environment. Borrowing this Python's own saves seconds."""
    borrowed = [sys.executable, "-m", "pip", "--python", PYTHON]
    if run(*borrowed, "--version", quiet=True):
        return borrowed
    own = [PYTHON, "-m", "pip"]
    return own if run(*own, "--version", quiet=True) or run(PYTHON, "-m", "ensurepip", quiet=True) else None


def find_uv(pip):
    """uv installs several times faster, but it would go around a mirror that pip is set to use."""
    if pip:
        listed = subprocess.run([*map(str, pip), "config", "list"], stdin=subprocess.DEVNULL, capture_output=True)
        if b"index" in listed.stdout:
            return None
    for uv in ("uv", PYTHON.with_name("uv")):
        if run(uv, "--version", quiet=True):
            return uv
    return uv if pip and run(*pip, "install", "--quiet", "--only-binary=:all:", "uv<1", quiet=True) else None


def install(extras):
    wanted = ["--quiet", "pip", "--editable", ".[{}]".format(",".join(extras)) if extras else "."]
    pip = find_pip()
    uv = find_uv(pip)
    if not (pip or uv):
        sys.exit("dragoman: this Python has no pip. Install it (python3-venv on Debian and Ubuntu) and start again.")
    installed = uv and run(uv, "pip", "install", "--python", PYTHON, *wanted, quiet=bool(pip))
    if not (installed or (pip and run(*pip, "install", "--no-compile", *wanted))):
        sys.exit("dragoman: the install failed, as shown above. Check the network and pip's settings; start again.")
    # Without bytecode each command compiles what it imports, and some machines forbid Python to keep the result.
    skipped = r"site-packages.(ziglang|mypyc?|pip|.*\btests)\b"
    run(PYTHON, "-m", "compileall", "-qq", "-j0", "-x", skipped, ENVIRONMENT / "lib", ROOT / "python", quiet=True)


def main():
    if sys.version_info < OLDEST_PYTHON:
        hand_over_to_newer_python()
    with (ROOT / ".venv.lock").open("w") as guard:
        lock(guard)
        if not is_recent(PYTHON):
            venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt")
        project = (ROOT / "pyproject.toml").read_bytes()
        had = set(text_of(INSTALLED_EXTRAS).split())
        extras = sorted(had.union(sys.argv[1:]))
        unchanged = requirements(project.decode("utf-8-sig")) == requirements(text_of(INSTALLED_PROJECT))
        if not (unchanged and had.issuperset(extras) and text_of(INSTALLED_PLACE) == f"{ROOT}\n"):
            say(f"installing into {ENVIRONMENT}; later starts skip this")
            install(extras)
            INSTALLED_EXTRAS.write_text(" ".join(extras), "utf-8")
            INSTALLED_PLACE.write_text(f"{ROOT}\n", "utf-8")
        INSTALLED_PROJECT.write_bytes(project)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"dragoman: cannot install into {ENVIRONMENT}: {error}. Use a checkout that you can write to.")
    except KeyboardInterrupt:
        sys.exit(130)
