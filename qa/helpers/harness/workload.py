# SPDX-License-Identifier: GPL-2.0-or-later
"""A process that takes a known number of page faults on request."""

import mmap
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Sequence


class Workload:
    """Idle between requests. A launcher, such as `perf stat --`, is running once this returns."""

    def __init__(self, launcher: Sequence[Any] = (), cgroup: Path | None = None) -> None:
        self._process = subprocess.Popen(
            [*map(str, launcher), sys.executable, "-I", "-S", __file__],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = int(self._reply())
        if cgroup:
            (cgroup / "cgroup.procs").write_text(str(self.pid))
        # The first request faults in the code that serves it.
        self.fault(1, min(os.sched_getaffinity(0)))

    def __enter__(self) -> "Workload":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def fault(self, pages: int, cpu: int) -> None:
        os.sched_setaffinity(self.pid, {cpu})
        print(pages, file=self._process.stdin, flush=True)
        self._reply()

    def faults_taken(self) -> int:
        """By the kernel's account, with those of pages that the host had reclaimed."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[7]) + int(fields[9])

    def _reply(self) -> str:
        assert self._process.stdout
        line = self._process.stdout.readline()
        assert line, "the workload ended"
        return line


def serve() -> None:
    print(os.getpid(), flush=True)
    for line in sys.stdin:
        with mmap.mmap(-1, int(line) * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
            if os.path.exists("/sys/kernel/mm/transparent_hugepage"):
                memory.madvise(mmap.MADV_NOHUGEPAGE)
            for offset in range(0, len(memory), mmap.PAGESIZE):
                memory[offset] = 1
        print("done", flush=True)


if __name__ == "__main__":
    serve()
