# SPDX-License-Identifier: GPL-2.0-or-later
"""Expands a described machine into a sysfs tree: machine.py [--software] FILE DIR

    # comment
    include x86-core                  parts/x86-core.machine, read as if written here
    cpus 0-7 sockets=2 threads=2      online, present, topology and one node per socket
    devices/system/cpu/modalias = ... a file; it ends in a newline unless the text ends in \\c
    [uncore_imc_{0..5}] type=20       PMUs, with rising types; later paths are inside each
    events/port{0..3} = umask=0x2{}   {} is the value of the path's last brace; {a,b} works too
    events/                           an empty directory
    [/]                               back to the root

In a file's text, \\0 is a NUL and \\n a newline.
"""

import argparse
import re
import shutil
from pathlib import Path

MACHINES = Path(__file__).resolve().parents[1] / "machines"
PMUS = "bus/event_source/devices"
SOFTWARE_TYPE = 1

# A path, and the value of the last brace that led to it.
Expansion = tuple[str, str]


def parse_cpus(text: str) -> list[int]:
    """The numbers in a kernel CPU list such as 0-3,8."""
    spans = [span.split("-") for span in text.strip().split(",") if span]
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def format_cpus(cpus: list[int]) -> str:
    members = set(cpus)
    firsts = [cpu for cpu in cpus if cpu - 1 not in members]
    lasts = [cpu for cpu in cpus if cpu + 1 not in members]
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts))


def _expand(pattern: str, last: str = "") -> list[Expansion]:
    brace = re.search(r"\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}", pattern)
    if not brace:
        return [(pattern, last)]
    values = (brace[3].split(",") if brace[3]
              else [str(n) for n in range(int(brace[1]), int(brace[2]) + 1)])
    head, tail = pattern[:brace.start()], pattern[brace.end():]
    return [expansion for value in values for expansion in _expand(head + value + tail, value)]


class _Tree:
    def __init__(self, root: Path, software: bool) -> None:
        self.root = root
        self.software = software
        self.section: list[Expansion] = [(".", "")]

    def read(self, text: str, origin: str) -> None:
        for number, line in enumerate(text.splitlines(), 1):
            try:
                self._line(re.sub(r"(^|\s)#.*", "", line).strip())
            except (ValueError, OSError) as error:
                raise ValueError(f"{origin}:{number}: {error}") from None

    def _line(self, line: str) -> None:
        if found := re.fullmatch(r"include\s+(\S+)", line):
            part = MACHINES / "parts" / f"{found[1]}.machine"
            section = self.section
            self.read(part.read_text(), str(part))
            self.section = section
        elif found := re.fullmatch(r"cpus\s+([\d,-]+)((?:\s+(?:sockets|threads)=\d+)*)", line):
            shape = {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", found[2])}
            self._cpus(parse_cpus(found[1]), **shape)
        elif line == "[/]":
            self.section = [(".", "")]
        elif found := re.fullmatch(r"\[(\S+)\](?:\s+type=(\d+))?", line):
            self.section = _expand(f"{PMUS}/{found[1]}")
            for box, (pmu, _) in enumerate(self.section if found[2] else []):
                self._put(f"{pmu}/type", SOFTWARE_TYPE if self.software else int(found[2]) + box)
        elif found := re.fullmatch(r"([^\s=]+)\s*=\s*(.*)", line):
            for path, brace in self._inside(found[1]):
                self._put(path, found[2].replace("{}", brace))
        elif re.fullmatch(r"\S+/", line):
            for path, _ in self._inside(line):
                (self.root / path).mkdir(parents=True, exist_ok=True)
        elif line:
            raise ValueError(f"cannot understand {line!r}")

    def _inside(self, pattern: str) -> list[Expansion]:
        return [expansion for directory, brace in self.section
                for expansion in _expand(f"{directory}/{pattern}", brace)]

    def _cpus(self, cpus: list[int], sockets: int = 1, threads: int = 1) -> None:
        if len(cpus) % sockets:
            raise ValueError(f"{len(cpus)} CPUs do not split evenly over {sockets} sockets")
        for name in "online", "present":
            self._put(f"devices/system/cpu/{name}", format_cpus(cpus))
        share = len(cpus) // sockets
        for socket in range(sockets):
            members = cpus[socket * share:(socket + 1) * share]
            self._put(f"devices/system/node/node{socket}/cpulist", format_cpus(members))
            for position, cpu in enumerate(members):
                topology = f"devices/system/cpu/cpu{cpu}/topology"
                self._put(f"{topology}/physical_package_id", socket)
                self._put(f"{topology}/die_id", 0)
                self._put(f"{topology}/core_id", position // threads)

    def _put(self, path: str, content: str | int) -> None:
        text = f"{content}\n".removesuffix("\\c\n").replace("\\0", "\0").replace("\\n", "\n")
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def write_tree(description: str | Path, root: Path, software: bool = False) -> None:
    """Adds a description (its text, or a file) to the tree at root.

    With software, every PMU gets the software PMU's type, so any kernel counts its events.
    """
    (root / PMUS).mkdir(parents=True, exist_ok=True)
    if isinstance(description, Path):
        _Tree(root, software).read(description.read_text(), str(description))
    else:
        _Tree(root, software).read(description, "description")


def tree_environment(root: Path) -> dict[str, str]:
    """The variables that make the programs take root for /sys, and its proc for /proc."""
    return {"SYSFS_PREFIX": str(root), "SYSFS_MOUNT_POINT": str(root),
            "PROCFS_MOUNT_POINT": str(root / "proc")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--software", action="store_true", help="give every PMU type 1")
    parser.add_argument("file", type=Path)
    parser.add_argument("directory", type=Path, help="an earlier tree here is replaced")
    arguments = parser.parse_args()
    if (arguments.directory / PMUS).is_dir():
        shutil.rmtree(arguments.directory)
    try:
        write_tree(arguments.file, arguments.directory, arguments.software)
    except (ValueError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
