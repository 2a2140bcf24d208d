# SPDX-License-Identifier: GPL-2.0-or-later
"""Our Debian package, built with a guest's own libraries."""

import hashlib
import os
from functools import cache
from pathlib import Path

from harness.programs import ROOT, run

BUILD_SECONDS = 1200
_PARTS = ["GNUmakefile", "pmda", "config", "man", "Install", "Remove"]


def _build(root: Path, source: Path) -> bytes:
    for old in source.glob("build/*.deb"):
        old.unlink()
    run([ROOT / "qa/distros/enter", root, "make", "-s", f"-j{os.cpu_count()}", "deb"],
        env=os.environ | {"SOURCE": str(source)}, timeout=BUILD_SECONDS)
    [package] = source.glob("build/*.deb")
    return package.read_bytes()


@cache
def checkout_digest() -> str:
    """Changes with any file that goes into the package."""
    files = [file for part in _PARTS for file in [ROOT / part, *sorted((ROOT / part).rglob("*"))]]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files
                                   if file.is_file())).hexdigest()[:12]


def of_checkout(root: Path, source: Path) -> bytes:
    """The objects stay in `source` for the next time."""
    source.mkdir(parents=True, exist_ok=True)
    run(["rm", "-rf", *_PARTS], cwd=source)
    run(["cp", "-a", *_PARTS, source], cwd=ROOT)
    return _build(root, source)
