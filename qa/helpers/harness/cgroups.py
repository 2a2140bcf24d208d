# SPDX-License-Identifier: GPL-2.0-or-later
"""A subtree of the machine's own cgroup v2 hierarchy, for one test."""

import os
import re
import tempfile
from pathlib import Path


def usable_mount() -> str | None:
    """Where cgroups that can have counters may be made."""
    mounts = Path("/proc/mounts").read_text()
    mount = re.search(r"^\S+ (\S+) cgroup2 rw", mounts, re.MULTILINE)
    controller_is_on_v1 = re.search(" cgroup .*perf_event", mounts)
    return mount[1] if mount and os.access(mount[1], os.W_OK) and not controller_is_on_v1 else None


class CgroupTree:
    def __init__(self, mount: str) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="perfevent-qa.", dir=mount))
        self.root.chmod(0o755)

    def make(self, *names: str) -> None:
        for name in names:
            (self.root / name).mkdir(parents=True)

    def remove(self) -> None:
        for directory, _, _ in os.walk(self.root, topdown=False):
            os.rmdir(directory)

    def instance(self, name: str) -> str:
        return f"/{self.root.name}/{name}"

    def config(self, pattern: str = "*", events: str = "software.page-faults software.cpu-clock",
               extra: str = "") -> str:
        """A config with one system-wide event, and these events in this tree's cgroups."""
        return (f"[dynamic]\nsoftware.cpu-clock\n[cgroups]\nmatch = {self.instance(pattern)}\n"
                f"events = {events}\n{extra}\n")
