#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a command as root on one of the lab's machines, in a throw-away copy of this host's files.

The command starts in the current directory. Only what it writes to $LAB_RESULTS outlives the guest.
"""

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, Optional, Sequence

TOP = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(TOP / "qa/helpers"))

from lab.machines import DEFAULT, MACHINES  # noqa: E402

LINUX_SOURCE = Path("/usr/src/linux-source-6.12.tar.xz")
RESULTS = "/run/lab/results"
QEMU_OPTIONS = "-accel tcg,thread=single -nodefaults -display none -no-reboot -nic none".split()
# Everything here shortens the boot, or keeps a starved virtual CPU from being taken for a fault.
_BOOT_OPTIONS = "panic=-1 rcupdate.rcu_expedited=1 rcupdate.rcu_cpu_stall_suppress=1"
KERNEL_OPTIONS = f"{_BOOT_OPTIONS} mitigations=off nowatchdog cryptomgr.notests"
# With norandmaps a program is at the same address in each run, so QEMU translates it only once.
X86_OPTIONS = (f"{_BOOT_OPTIONS} console=ttyS0 quiet nosoftlockup tsc=reliable no_timer_check "
               "norandmaps")


class NoGuest(Exception):
    """This host cannot provide the guest, for the reason given."""


class GuestFailed(Exception):
    """The guest stopped or hung before its command ended."""


def make(build: Path, target: str) -> "subprocess.CompletedProcess[str]":
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    return subprocess.run(["make", "-s", f"B={build}", f"{build}/lab/{target}"], cwd=TOP,
                          env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, check=False)


def prepare(build: Path, arch: str, tools: Sequence[str]) -> Path:
    """Build a guest's files and return their directory. Only a lack on the host is a NoGuest."""
    for tool in [*tools, "cpio"] if arch == "amd64" else [*tools, "cpio", "apt-get"]:
        if not shutil.which(tool):
            raise NoGuest(f"{tool} is not installed")
    kernel = make(build, f"{arch}/kernel")
    if kernel.returncode and arch != "amd64":
        raise NoGuest(f"the {arch} kernel could not be had: {kernel.stdout.strip()}")
    built = kernel if kernel.returncode else make(build, f"{arch}/initrd")
    if built.returncode:
        raise GuestFailed(built.stdout)
    return build / "lab" / arch


def prepare_x86(build: Path, suite: Optional[str] = None) -> Path:
    if platform.machine() != "x86_64":
        raise NoGuest("the guest runs the host's programs, and this host is not x86-64")
    if suite:
        return prepare(build, f"debian-{suite}", ["qemu-system-x86_64", "busybox", "depmod"])
    if not LINUX_SOURCE.exists():
        raise NoGuest(f"there is no {LINUX_SOURCE}")
    return prepare(build, "amd64", ["qemu-system-x86_64", "busybox", "flex", "bison", "bc"])


def option(path: Path) -> str:
    return str(path).replace(",", ",,")


def run(files: Path, command: Sequence[str], results: Path, machine: str,
        cpus: Optional[int] = None, timeout: Optional[float] = None,
        output: Optional[IO[bytes]] = None) -> int:
    """Boot, run the command and return its exit status."""
    results.mkdir(parents=True, exist_ok=True)
    model = MACHINES[machine]
    cpus = cpus or model.cpus
    with tempfile.TemporaryDirectory(prefix="perfevent-lab-") as name:
        exchange = Path(name)
        (exchange / "command").write_text(f"""set -e
            export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8
            export LAB_RESULTS={RESULTS}
            mkdir $LAB_RESULTS
            /run/lab/busybox mount -t 9p -o trans=virtio results $LAB_RESULTS
            cd {shlex.quote(os.getcwd())}
            exec {shlex.join(command)}
        """)
        shares = [("host", Path("/"), ",readonly=on,multidevs=remap"), ("exchange", exchange, ""),
                  ("results", results.resolve(), "")]
        qemu = ["qemu-system-x86_64", *QEMU_OPTIONS, "-m", str(1024 + 32 * cpus),
                "-cpu", f"qemu64,{model.cpu}", "-smp", f"{cpus},{model.topology}",
                "-kernel", str(files / "kernel"), "-initrd", str(files / "initrd"),
                "-append", f"{X86_OPTIONS} lab_machine={machine} {model.options}",
                "-serial", f"file:{exchange}/console", "-serial", "stdio",
                # pcp-atop will not run on a machine without a disk.
                "-drive", "driver=null-co,if=virtio,read-zeroes=on"]
        for tag, path, extra in shares:
            qemu += ["-virtfs",
                     f"local,path={option(path)},mount_tag={tag},security_model=none{extra}"]
        try:
            subprocess.run(qemu, stdin=subprocess.DEVNULL, stdout=output, timeout=timeout,
                           check=True)
            return int((exchange / "status").read_text())
        except (subprocess.SubprocessError, FileNotFoundError) as error:
            console = exchange / "console"
            messages = console.read_text(errors="replace") if console.exists() else ""
            raise GuestFailed(f"the guest did not finish: {error}\n{messages}") from error


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default=TOP / "build",
                        metavar="DIR", help="make's build directory")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_build_option(parser)
    parser.add_argument("--cpus", type=int, help="in place of the machine's usual number")
    parser.add_argument("--machine", default=DEFAULT, choices=MACHINES)
    parser.add_argument("--kernel", metavar="SUITE",
                        help="that of a Debian suite, such as sid, which has no simulated hardware")
    parser.add_argument("--results", type=Path, metavar="DIR",
                        help="what the guest sees as $LAB_RESULTS (default: BUILD/results)")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a command")
    try:
        return run(prepare_x86(options.build, options.kernel), options.command,
                   options.results or options.build / "results", options.machine, options.cpus)
    except (NoGuest, GuestFailed) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    sys.exit(main())
