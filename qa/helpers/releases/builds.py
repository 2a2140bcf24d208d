# SPDX-License-Identifier: GPL-2.0-or-later
"""The releases that this build must stay compatible with."""

import fcntl
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.programs import BUILD, ROOT, run
from harness.stack import Stack

# To pin a release, add its commit.
RELEASES = [
    "696d11fef00cf695c1c3e4cf068d61c4221f5157",   # 1.0.0
    "a6e459998b54b40a2023b053e636ac42c430f347",   # also 1.0.0, with tables, formulas and BPF
]
# Those that have [metrics], [cgroups] with BPF, and --json.
RELEASES_WITH_FORMULAS = RELEASES[1:]

BUILD_SECONDS = 600


@dataclass(frozen=True)
class Build:
    source: Path
    programs: Path

    @property
    def default_config(self) -> str:
        return (self.source / "config/perfevent.conf").read_text()

    @property
    def bundle_files(self) -> list[Path]:
        return sorted((self.source / "config/bundles").glob("*.conf"))

    def start(self, stack: Stack) -> Stack:
        """Starts the stack, or starts it again, with this build's agent. The state file stays."""
        stack.stop()
        stack.program = self.programs / "pmdaperfevent"
        stack.pmns = self.source / "pmda/pmns"
        return stack.start()

    def install_bundles(self, stack: Stack) -> None:
        """Copies the bundles to where a site keeps its own, so that they hide any build's."""
        shutil.copytree(self.source / "config/bundles", stack.root / "etc/pcp/perfevent/bundles")


CURRENT = Build(ROOT, BUILD)


def build_release(commit: str, optimisation: str = "-O0") -> Build:
    """Builds a commit unless that has been done, or skips the test if git does not have it."""
    # Not under BUILD, so that the sanitizer run finds the same build.
    source = ROOT / "build/releases" / f"{commit}{optimisation}"
    finished = source / "finished"
    source.parent.mkdir(parents=True, exist_ok=True)
    with open(source.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            skip_without(commit)
            unpack(commit, source)
            # An outer make passes its variables, such as B and SANITIZE, in the environment.
            run(["make", "-C", source, f"-j{os.cpu_count()}", f"CFLAGS={optimisation}"],
                env={"PATH": os.environ["PATH"]}, timeout=BUILD_SECONDS)
            finished.touch()
    return Build(source, source / "build")


def _git(*arguments: str | Path) -> list[str | Path]:
    # The tests run as root, often in another user's checkout, which git would refuse to read.
    return ["git", "-c", f"safe.directory={ROOT}", "-C", ROOT, *arguments]


def skip_without(commit: str) -> None:
    needs = f"building release {commit[:7]} needs"
    if not (ROOT / ".git").exists():
        pytest.skip(f"{needs} the git history, which a tarball does not have")
    if not shutil.which("git"):
        pytest.skip(f"{needs} git")
    found = run(_git("cat-file", "-e", f"{commit}^{{commit}}"), check=False)
    if found.returncode != 0:
        pytest.skip(f"{needs} its commit, which a shallow clone may lack: {found.stderr.strip()}")


def unpack(commit: str, source: Path) -> None:
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir()
    archive = source / "source.tar"
    run(_git("archive", "-o", archive, commit))
    run(["tar", "-x", "--no-same-owner", "--no-same-permissions", "-f", archive, "-C", source])
    archive.unlink()
