# SPDX-License-Identifier: GPL-2.0-or-later
"""The size of a day's archive of containers that come and go, and what top and job need for it."""

import hashlib
import os
import re
import shutil
import subprocess
import time
import uuid
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.measure import cpu_and_memory
from bench.report import Report
from harness.cgroups import WITH_OWN_LOGS, CgroupTree, usable_mount
from harness.programs import BUILD, PCP, ROOT, Command, run
from harness.stack import Stack

CONTAINERS, SAMPLES = 200, 24 * 60
SAMPLE_SECONDS = 0.05       # stands for a minute
MOST_MB = 159 / 2           # of what it took when each cgroup had labels
VERSION_3 = "V3"            # this machine's pmlogger, with the format that later ones write
DAYS = 91
SUITES = ["trixie", "sid"]
DISTROS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "perfevent-distros"


class Containers:
    """Each is in a pod of its own, is named and logged as by Kubernetes with systemd, and has run.
    """

    def __init__(self, tree: CgroupTree, running: ExitStack, logs: Path) -> None:
        self._tree, self._made, self._logs = tree, 0, logs
        self._paths: deque[Path] = deque()
        self._task = running.enter_context(subprocess.Popen(
            ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))

    def add(self) -> None:
        self._made += 1
        digest = hashlib.sha256(str(self._made).encode()).hexdigest()
        uid = str(uuid.UUID(digest[32:])).replace("-", "_")
        path = self._tree.root.joinpath(
            "kubepods-burstable.slice", f"kubepods-burstable-pod{uid}.slice",
            f"cri-containerd-{digest}.scope")
        path.mkdir(parents=True)
        pod = f"checkout-7d9f8b6c5d-{self._made:05}"
        (self._logs / f"{pod}_production_server-{digest}.log").symlink_to(
            f"/var/log/pods/production_{pod}_{uid.replace('_', '-')}/server/0.log")
        (path / "cgroup.procs").write_text(str(self._task.pid))
        assert self._task.stdin and self._task.stdout
        self._task.stdin.write(b".")
        self._task.stdout.read(1)
        self._paths.append(path)

    def replace_oldest(self) -> None:
        self.add()
        oldest = self._paths.popleft()
        oldest.rmdir()
        oldest.parent.rmdir()


def _loggers(report: Report) -> dict[str, Command]:
    """What runs a program of each version of PCP. `make check-distros` fetches the later ones."""
    found: dict[str, Command] = {PCP["PCP_VERSION"]: [], VERSION_3: []}
    for suite in SUITES:
        if (conf := DISTROS / suite / "etc/pcp.conf").exists():
            version = re.findall(r"^PCP_VERSION=(.*)", conf.read_text(), re.MULTILINE)[0]
            found[version] = [ROOT / "qa/distros/enter", "--online", DISTROS / suite]
        else:
            report.skip(f"the pmlogger of {suite}", "`make check-distros` has not fetched it")
    return found


def _log_a_day(stack: Stack, containers: Containers, loggers: dict[str, Command]) -> None:
    (stack.root / "var/config/pmlogconf").mkdir()
    (stack.root / "var/config/pmlogconf/perfevent").symlink_to(ROOT / "config/pmlogconf")
    stack.run("pmlogconf", "-c", "-h", stack.host, "logger.conf")
    # Only root, which is known as such on the socket, gets new values this often.
    processes = [stack.spawn(
        [*enter, "env", "PMLOGGER_LOCAL=1", "pmlogger", *["-V3"] * (version == VERSION_3),
         "-h", "unix:/src/run/pmcd.socket" if enter else stack.host,
         "-c", "logger.conf", "-t", SAMPLE_SECONDS, "-s", SAMPLES, "-l", f"{version}.log",
         f"day-{version}"], env=stack.env | {"SOURCE": str(stack.root)})
        for version, enter in loggers.items()]
    while any(process.poll() is None for process in processes):
        due = time.monotonic() + SAMPLE_SECONDS
        containers.replace_oldest()
        time.sleep(max(0, due - time.monotonic()))
    for version, process in zip(loggers, processes):
        assert process.returncode == 0, (stack.root / f"{version}.log").read_text()


def _find_a_job(report: Report, day: Path) -> None:
    """The other days are this one's metadata, with another pod's name. job opens no more of them.
    """
    (days := day.with_name("days")).mkdir()
    pod = f"checkout-7d9f8b6c5d-{SAMPLES // 2:05}"
    metadata = Path(f"{day}.meta").read_bytes()
    (days / "job.meta").write_bytes(metadata)
    (days / "0.meta").write_bytes(metadata.replace(pod.encode(), pod.upper().encode()))
    for suffix in "0", "index":
        shutil.copy(f"{day}.{suffix}", days / f"job.{suffix}")
    # As pmlogger_daily does
    run(["xz", "-0", "--block-size=10MiB", "job.meta", "job.0", "0.meta"], cwd=days)
    for number in range(1, DAYS - 1):
        (days / f"{number}.meta.xz").hardlink_to(days / "0.meta.xz")
    one, every = (median(cpu_and_memory(BUILD / "pcp-perfevent", "job", "-a", source,
                                        f"{pod}/server")[0] for _ in range(5))
                  for source in (days / "job", days))
    report.table("pcp perfevent job, in compressed days", ["1", str(DAYS)])
    report.row("CPU time, with xz's, s", [one, every])
    report.at_most(f"seconds of CPU time among {DAYS} days", every, 1)


def archive(report: Report) -> None:
    if not (mount := usable_mount()):
        report.skip("archive", "there is no writable cgroup v2 hierarchy with perf_event")
        return
    loggers = _loggers(report)
    with ExitStack() as running:
        tree = CgroupTree(mount)
        running.callback(tree.remove)
        stack = Stack(tree.config("**/cri-containerd-*.scope",
                                  extra=f"max_cgroups = {2 * CONTAINERS}\nlinger = 1"),
                      wrapper=WITH_OWN_LOGS)
        (stack.root / "logs/containers").mkdir(parents=True)
        containers = Containers(tree, running, stack.root / "logs/containers")
        for _ in range(CONTAINERS):
            containers.add()
        running.enter_context(stack)
        _log_a_day(stack, containers, loggers)
        days = [stack.root / f"day-{version}" for version in loggers]
        values, metadata = ([Path(f"{day}.{suffix}").stat().st_size / 1e6 for day in days]
                            for suffix in ("0", "meta"))
        report.table(f"A day of {CONTAINERS} containers, one replaced each minute", loggers)
        report.row("values, MB", values)
        report.row("metadata, MB", metadata)
        report.row("resident memory of top, MB", [cpu_and_memory(
            BUILD / "pcp-perfevent", "top", "-a", day, "-S+0")[1] for day in days])
        for version, *parts in list(zip(loggers, values, metadata))[1:]:
            report.at_most(f"MB a day with PCP {version}", sum(parts), MOST_MB)
        _find_a_job(report, stack.root / f"day-{VERSION_3}")
