# SPDX-License-Identifier: GPL-2.0-or-later
"""Stages incidents on the real drivers, while pmlogger records the agent once a guest's minute.

A process in each cgroup takes its turn on a CPU, and moves the clock on by the time that its work
takes. Meanwhile the other CPUs are halted, but for one with a hog.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from harness.cgroups import CgroupTree
from harness.logger import Logger
from harness.stack import Stack
from harness.wait import wait_until
from incidents.staged import logged_by_default, shipped_config
from incidents.truth import KINDS
from lab import cgroups, guest, hardware

INTERVAL = 60
TYPES = ["hog", "regression", "throttle", "socket", "neighbour"]
HOG_CPU, EVERY_CPU = 3, 0b1111
WORK = f"while read -r ns; do echo $ns >{hardware.PARAMETERS}/skip; echo; done"


class Work(NamedTuple):
    cpu: int
    seconds: float        # in each interval, at the usual speed
    ipc: float            # percent of the simulation's


USUAL = {"db.service": Work(0, 13, 80), "web.service": Work(2, 10, 120),
         "cache.service": Work(1, 5, 100)}
STREAMER, STREAMING = "etl.service", Work(1, 8, 35)
HOG = "report.service"


class Stage(ExitStack):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.random = random.Random(seed)
        self.incidents: list[dict[str, Any]] = []

    def record(self, plan: list[tuple[str | None, int]], directory: Path) -> dict[str, Any]:
        """The plan has each type of incident, or None, and its samples. Returns the truth."""
        self.tree = CgroupTree(str(cgroups.ROOT))
        self.callback(self.tree.remove)
        self.callback(hardware.reset)
        self.tree.make(*USUAL, STREAMER, HOG)
        self.workers = {name: self._start(name, work.cpu, WORK)
                        for name, work in (USUAL | {STREAMER: STREAMING}).items()}
        self.hog = self._start(HOG, HOG_CPU, "while read -r file; do\n"
                               "while [ -e $file ]; do :; done; echo; done")
        stack = self.enter_context(Stack(shipped_config(self.tree)))
        self.flag = stack.root / "hog"
        hardware.set_parameter("halted", EVERY_CPU)
        logger = Logger(stack, logged_by_default(), interval=f"{INTERVAL} sec")
        logger.wait_for("perfevent.active", 1)
        self.volume = logger.archive.with_suffix(".0")
        start = self.now = time.time()
        for kind, samples in plan:
            self._stage(kind, samples)
        logger.stop()
        directory.mkdir()
        for suffix in ".0", ".meta", ".index":
            shutil.copy(logger.archive.with_suffix(suffix), directory)
        return {"interval": INTERVAL, "start": start, "end": self.now, "cron": [],
                "incidents": self.incidents}

    def _start(self, cgroup: str, cpu: int, script: str) -> "subprocess.Popen[str]":
        shell = self.enter_context(subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE,
                                                    stdout=subprocess.PIPE, text=True))
        os.sched_setaffinity(shell.pid, {cpu})
        (self.tree.root / cgroup / "cgroup.procs").write_text(str(shell.pid))
        return shell

    def _stage(self, kind: str | None, samples: int) -> None:
        start, slowdown = self.now, self.random.uniform(1.3, 1.6)
        culprit = {"hog": HOG, "regression": self.random.choice(list(USUAL)[:2]),
                   "socket": STREAMER, "neighbour": STREAMER}.get(kind or "")
        victims = {"regression": [str(culprit)], "neighbour": list(USUAL),
                   "socket": [name for name, work in USUAL.items() if work.cpu < 2]}
        works = USUAL | ({STREAMER: STREAMING} if culprit == STREAMER else {})
        for name in works.keys() & victims.get(kind or "", []):
            cpu, seconds, ipc = works[name]
            works[name] = Work(cpu, seconds * slowdown, ipc / slowdown)
        with ExitStack() as hogging:
            if kind == "hog":
                assert self.hog.stdout
                self.flag.touch()
                print(self.flag, file=self.hog.stdin, flush=True)
                hogging.callback(self.hog.stdout.readline)
                hogging.callback(self.flag.unlink)
            for _ in range(samples):
                self._set("traffic", 250 if kind == "socket" else 100, 0.04)
                self._sample(works, 1 / slowdown if kind == "throttle" else 1,
                             EVERY_CPU & ~(1 << HOG_CPU) if kind == "hog" else EVERY_CPU)
        if kind:
            self.incidents.append({
                "type": kind, "start": start, "end": self.now, "kinds": KINDS[kind],
                "size": "one CPU" if kind == "hog" else f"{slowdown - 1:.0%} slower",
                "culprits": [self.tree.instance(culprit)] if culprit else []})

    def _set(self, name: str, value: float, noise: float) -> None:
        hardware.set_parameter(name, round(value * self.random.gauss(1, noise)))

    def _sample(self, works: dict[str, Work], speed: float, halted: int) -> None:
        size = self.volume.stat().st_size
        self.now += INTERVAL
        self._set("speed", 100 * speed, 0.005)
        # The kernel has a little to do on every CPU.
        hardware.set_parameter("halted", 0)
        hardware.pass_time(0.3, 0.3)
        for name, work in works.items():
            worker, seconds = self.workers[name], work.seconds / speed * self.random.gauss(1, 0.06)
            assert worker.stdout
            self._set("ipc", work.ipc, 0.02)
            hardware.set_parameter("stall", round(max(100 - work.ipc, 0)))
            hardware.set_parameter("halted", halted & ~(1 << work.cpu))
            print(round(seconds * 1e9), file=worker.stdin, flush=True)
            worker.stdout.readline()
        hardware.set_parameter("halted", halted)
        hardware.set_parameter("ipc", 100)
        if (idle := self.now - time.time()) > 0:
            hardware.pass_time(idle, idle)
        wait_until(lambda: self.volume.stat().st_size > size, "pmlogger's next sample")


def main(seed: str) -> None:
    """Leaves an archive with each type of incident, and its truth, among the guest's results."""
    with Stage(int(seed)) as stage:
        plan: list[tuple[str | None, int]] = [(None, 30)]
        for kind in stage.random.sample(TYPES, len(TYPES)):
            plan += [(kind, stage.random.randint(3, 12)), (None, stage.random.randint(20, 35))]
        archive = Path(guest.RESULTS, f"lab-{seed}")
        archive.with_suffix(".json").write_text(json.dumps(stage.record(plan, archive)))


if __name__ == "__main__":
    main(*sys.argv[1:])
