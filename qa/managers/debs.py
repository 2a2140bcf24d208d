# SPDX-License-Identifier: GPL-2.0-or-later
"""Our Debian package, built with a guest's own libraries."""

import hashlib
import os
from functools import cache
from pathlib import Path

from harness.programs import ROOT, run
from releases.builds import skip_without, unpack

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


def of_checkout(files: Path) -> bytes:
    """The objects stay beside the guest's files. Only a source that differs gets a new time."""
    source = files / "checkout"
    run(["rsync", "-rlp", "--checksum", "--delete", *_PARTS, source], cwd=ROOT)
    return _build(files / "root", source)


def of_release(files: Path, commit: str) -> bytes:
    source = files / commit
    if not source.exists():
        skip_without(commit)
        unpack(commit, source)
    return _build(files / "root", source)
