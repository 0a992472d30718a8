"""Installs Dragoman from this folder, with no network. It stays in the folder, so put that where it can remain."""

import hashlib
import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path


def check(folder: Path) -> None:
    about = json.loads((folder / "bundle.json").read_text("utf-8"))
    here = "python{}.{}-{}-{}".format(*sys.version_info[:2], sys.platform, sysconfig.get_platform().split("-")[-1])
    if here != about["for"]:
        sys.exit(f"This bundle is for {about['for']}, and this is {here}. Use that Python, or make one with this kind.")
    for name, digest in about["sha256"].items():
        if not (folder / name).is_file() or hashlib.sha256((folder / name).read_bytes()).hexdigest() != digest:
            sys.exit(f"{name} is missing or damaged. Copy the bundle and unzip it again.")
    for name in about["programs"]:  # not every unzip keeps the mode
        (folder / name).chmod(0o755)


def main() -> None:
    folder = Path(__file__).resolve().parent
    check(folder)
    print(f"Installing into {folder / 'venv'}", flush=True)
    venv.create(folder / "venv", clear=True, symlinks=os.name != "nt")
    programs, wheels = folder / "venv" / ("Scripts" if os.name == "nt" else "bin"), folder / "wheels"
    pip, adopt = next(wheels.glob("pip-*.whl")) / "pip", "import sys, pathlib, dragoman.setup.bundle as bundle"
    steps: list[list[object]] = [
        [pip, "--isolated", "install", "--quiet", "--no-index", "--no-deps", *sorted(wheels.glob("*.whl"))],
        ["-P", "-c", f"{adopt}; bundle.adopt(pathlib.Path(sys.argv[1]))", folder],
        ["-P", "-m", "dragoman", "setup", "--yes"],
    ]
    for step in steps:
        if subprocess.call([str(word) for word in (programs / "python", *step)]):
            sys.exit("The install did not finish. Mend what is shown above, and run this again.")
    print(f"Done. Check it with: {programs / 'dragoman'} doctor")


if __name__ == "__main__":
    main()
