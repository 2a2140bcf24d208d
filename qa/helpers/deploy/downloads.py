# SPDX-License-Identifier: GPL-2.0-or-later
"""Other projects' programs, unpacked in ~/.cache/perfevent-qa and never installed."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Callable

import pytest

from harness.programs import Command

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "perfevent-qa"
# Only what Grafana's transformations load. All that @grafana/data depends on is 175 MB.
NPM_PACKAGES = {"@grafana/data": "12.4.10", "@grafana/schema": "12.4.10", "lodash": "4.18.1",
                "moment": "2.30.1", "moment-timezone": "0.5.47", "rxjs": "7.8.2",
                "typescript": "5.9.3"}
DOWNLOAD_SECONDS = 300


def _download(command: Command, directory: Path) -> str:
    """Skips the test if the command is missing or fails."""
    try:
        return subprocess.run([str(word) for word in command], cwd=directory, check=True, text=True,
                              capture_output=True, timeout=DOWNLOAD_SECONDS).stdout
    except (OSError, subprocess.SubprocessError) as error:
        pytest.skip(f"a download failed: {error} {getattr(error, 'stderr', '')}")


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / name).exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                (made := Path(scratch) / name).mkdir()
                fill(made)
                made.rename(CACHE / name)
    return CACHE / name


def _unpack_prometheus(root: Path) -> None:
    # In Debian 12 the first package has both programs.
    for name in "prometheus", "promtool":
        if not (root / "usr/bin" / name).exists():
            _download(["apt-get", "-qq", "download", name], root.parent)
            subprocess.run(["dpkg-deb", "-x", *root.parent.glob(f"{name}_*.deb"), root], check=True)


def _unpack_npm_packages(root: Path) -> None:
    wanted = [f"{name}@{version}" for name, version in NPM_PACKAGES.items()]
    tarballs = _download(["npm", "pack", "--loglevel=error", *wanted], root.parent).split()
    for name, tarball in zip(NPM_PACKAGES, tarballs, strict=True):
        (folder := root / "node_modules" / name).mkdir(parents=True)
        subprocess.run(["tar", "-xf", root.parent / tarball, "-C", folder, "--strip-components=1"],
                       check=True)


@cache
def prometheus_program(name: str) -> Path:
    """prometheus or promtool. To install Debian's package would enable a service on port 9090."""
    return Path(shutil.which(name) or _cached("prometheus", _unpack_prometheus) / "usr/bin" / name)


@cache
def node_modules() -> Path:
    if not shutil.which("node"):
        pytest.skip("Grafana's packages need Node.js and npm")
    versions = hashlib.sha256(repr(NPM_PACKAGES).encode()).hexdigest()[:16]
    return _cached(f"npm-{versions}", _unpack_npm_packages) / "node_modules"
