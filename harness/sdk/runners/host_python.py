"""Sets up a Python for this machine in a folder, with wheels of its own, without root.

Afterwards this runs it: FOLDER/bin/python

Only what is missing or out of date is fetched, so it is cheap to run before every test.
"""

# SPDX-License-Identifier: MIT OR Apache-2.0

import sys
import venv
from pathlib import Path

from arm_python import digest_of, holds, main, replacing, run


def set_up(folder: Path, requirements: Path) -> None:
    # Another Python needs other wheels.
    stamp = f"{sys.version} {digest_of(requirements)}"
    site = folder / f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    if holds(site / "installed-for", stamp) and (folder / "bin/python").exists():
        return
    for link in folder.glob("bin/python*"):
        link.unlink()
    # Debian's Python cannot put pip into an environment, so the pip outside fills it.
    venv.create(folder, symlinks=True, with_pip=False)
    with replacing(site) as staging:
        run(
            f"install the wheels of {requirements}",
            *(sys.executable, "-m", "pip", "install", "--quiet"),
            f"--target={staging}",
            f"--requirement={requirements}",
        )
        (staging / "installed-for").write_text(stamp)


if __name__ == "__main__":
    main(__doc__, set_up)
