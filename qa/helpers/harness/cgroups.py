# SPDX-License-Identifier: GPL-2.0-or-later
"""A subtree of the machine's own cgroup v2 hierarchy, for one test."""

import ctypes
import os
import re
import tempfile
from functools import cache
from pathlib import Path

from harness.client import Client
from harness.programs import BUILD, run

# A Stack's wrapper, under which the agent's /var/log is the stack's `logs`.
WITH_OWN_LOGS = ["unshare", "--mount", "sh", "-ec", 'mount --bind logs /var/log; exec "$@"', "sh"]


def usable_mount() -> str | None:
    """Where cgroups that can have counters may be made."""
    mounts = Path("/proc/mounts").read_text()
    mount = re.search(r"^\S+ (\S+) cgroup2 rw", mounts, re.MULTILINE)
    controller_is_on_v1 = re.search(" cgroup .*perf_event", mounts)
    return mount[1] if mount and os.access(mount[1], os.W_OK) and not controller_is_on_v1 else None


@cache
def why_no_bpf() -> str | None:
    """Judged by the build and the kernel, so that a program that fails to load fails its tests."""
    if "libbpf" not in run(["ldd", BUILD / "pmdaperfevent"]).stdout:
        return "the agent was built without clang or libbpf"
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 13):
        return "counting cgroups with BPF needs Linux 5.13"
    if not Path("/sys/kernel/btf/vmlinux").exists():
        return "the kernel has no BTF"
    if not Path("/proc/sys/kernel/unprivileged_bpf_disabled").exists():
        return "the kernel has no BPF"
    return None


def assert_faults(client: Client, counted: float, taken: int, stray: int = 50,
                  lost: int = 3) -> None:
    """Some hosts hide a supervisor from perf. The task after it gets the supervisor's faults.

    Since Linux 6.12 the kernel can also miss the fault that is being counted just as another test
    opens an event, because that reorders the list of the CPU's page-fault events.
    """
    assert counted >= taken - lost, (counted, taken)
    assert (counted <= taken + stray
            or client.value("perfevent.status.cgroups.skipped_switches")), (counted, taken)


def loaded_bpf() -> set[tuple[str, int]]:
    """The ids of the kernel's maps and programs."""
    libbpf, found = ctypes.CDLL("libbpf.so.1"), set()
    for kind in "map", "prog":
        number = ctypes.c_uint32(0)
        while getattr(libbpf, f"bpf_{kind}_get_next_id")(number, ctypes.byref(number)) == 0:
            found.add((kind, number.value))
    return found


class CgroupTree:
    def __init__(self, mount: str) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="perfevent-qa.", dir=mount))
        self.root.chmod(0o755)
        self.method = "auto"
        # Other tests' context switches must not make the agent shed this one's events.
        self.max_overhead = "100%"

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
                f"events = {events}\n{extra}\n[agent]\ncgroup_method = {self.method}\n"
                f"max_overhead = {self.max_overhead}\n")
