#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a command as root in an x86 guest that has PMUs and a throw-away copy of this host's files.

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

LAB = Path(__file__).resolve().parent
TOP = LAB.parents[2]
RESULTS = "/run/lab/results"
QEMU_OPTIONS = "-accel tcg,thread=single -nodefaults -display none -no-reboot -nic none".split()
# Everything here shortens the boot, or keeps a starved virtual CPU from being taken for a fault.
KERNEL_OPTIONS = ("panic=-1 mitigations=off nowatchdog cryptomgr.notests "
                  "rcupdate.rcu_expedited=1 rcupdate.rcu_cpu_stall_suppress=1")
X86_OPTIONS = "console=ttyS0 quiet tsc=reliable no_timer_check nokaslr init_on_alloc=0"
# libpfm goes by CPUID, so the guest claims to be a Sapphire Rapids.
X86_CPU = "qemu64,vendor=GenuineIntel,family=6,model=143"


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
    for tool in [*tools, "apt-get", "cpio"]:
        if not shutil.which(tool):
            raise NoGuest(f"{tool} is not installed")
    download = make(build, f"{arch}/kernel")
    if download.returncode:
        raise NoGuest(f"Debian's {arch} kernel could not be had: {download.stdout.strip()}")
    initrd = make(build, f"{arch}/initrd")
    if initrd.returncode:
        raise GuestFailed(initrd.stdout)
    return build / "lab" / arch


def prepare_x86(build: Path) -> Path:
    if platform.machine() != "x86_64":
        raise NoGuest("the guest runs the host's programs, and this host is not x86-64")
    return prepare(build, "amd64", ["qemu-system-x86_64"])


def option(path: Path) -> str:
    return str(path).replace(",", ",,")


def run(files: Path, command: Sequence[str], results: Path, cpus: int, machine: str = "none",
        timeout: Optional[float] = None, output: Optional[IO[bytes]] = None) -> int:
    """Boot, run the command and return its exit status."""
    results.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="perfevent-lab-") as name:
        exchange = Path(name)
        (exchange / "command").write_text(f"""set -e
            export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8
            export LAB_RESULTS={RESULTS}
            mkdir $LAB_RESULTS
            /run/lab/busybox mount -t 9p -o trans=virtio results $LAB_RESULTS
            cd {shlex.quote(os.getcwd())}
            {shlex.join([str(LAB / "become"), *machine.split()])}
            exec {shlex.join(command)}
        """)
        shares = [("host", Path("/"), ",readonly=on,multidevs=remap"), ("exchange", exchange, ""),
                  ("results", results.resolve(), "")]
        qemu = ["qemu-system-x86_64", *QEMU_OPTIONS, "-cpu", X86_CPU, "-m", str(1024 + 32 * cpus),
                "-smp", f"{cpus},sockets={2 - cpus % 2}", "-kernel", str(files / "kernel"),
                "-initrd", str(files / "initrd"), "-append", f"{KERNEL_OPTIONS} {X86_OPTIONS}",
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
    parser.add_argument("--cpus", type=int, default=4, help="an even number makes two sockets")
    parser.add_argument("--machine", default="xeon",
                        help="core, xeon, hybrid, power or none, then any module parameters")
    parser.add_argument("--results", type=Path, metavar="DIR",
                        help="what the guest sees as $LAB_RESULTS (default: BUILD/results)")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a command")
    try:
        return run(prepare_x86(options.build), options.command,
                   options.results or options.build / "results", options.cpus, options.machine)
    except (NoGuest, GuestFailed) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    sys.exit(main())
