# SPDX-License-Identifier: GPL-2.0-or-later
"""`make run`: the agent under a private pmcd, with what it measures on the screen."""

import os
import shutil
import signal
import sys
import time
from itertools import islice
from typing import Iterator, NoReturn

from harness.client import Client, Values
from harness.programs import ROOT
from harness.stack import Stack

SAMPLES_WITHOUT_TERMINAL = 3
CPUS_SHOWN = 6
# An event that has not advanced by then is called dead.
SETTLING_SECONDS = 0.2
CGROUPS_SHOWN = 5
GIB = 2**30
IPC = "perfevent.ratio.ipc.total.ipc"
# Each line's parts: a metric's name below perfevent, its factor, and a format for it or its rate.
HEADLINES: dict[str, list[tuple[str, float, str]]] = {
    "IPC": [("ratio.ipc.total.ipc", 1, "{:.2f} instructions per cycle")],
    "Clock": [("ratio.frequency.total.ghz", 1, "{:.2f} GHz while busy"),
              ("ratio.ipc.total.ghz", 1, "{:.2f} GHz averaged over busy and idle time")],
    "Power": [("ratio.power.total.package_watts", 1, "packages {:.0f} W"),
              ("ratio.power.total.dram_watts", 1, "memory {:.0f} W")],
    "Memory": [("bundle.memory.total.traffic", 1 / GIB, "{:.2f} GiB/s"),
               ("bundle.memory.total.read", 1 / GIB, "reads {:.2f} GiB/s"),
               ("bundle.memory.total.write", 1 / GIB, "writes {:.2f} GiB/s")],
    "Topdown": [("ratio.topdown.total.retiring", 1, "retiring {:.0%}"),
                ("ratio.topdown.total.bad_speculation", 1, "bad speculation {:.0%}"),
                ("ratio.topdown.total.frontend_bound", 1, "front end {:.0%}"),
                ("ratio.topdown.total.backend_bound", 1, "back end {:.0%}"),
                ("ratio.topdown.total.smt_contention", 1, "other thread {:.0%}")],
    "Misses": [("ratio.cache.total.llc_mpki", 1, "last-level cache {:.1f} MPKI"),
               ("ratio.branch.total.mpki", 1, "branches {:.1f} MPKI")],
    "Kernel": [("bundle.os.total.context_switches", 1, "{:,.0f} context switches/s"),
               ("bundle.os.total.page_faults", 1, "{:,.0f} page faults/s")],
}


def per_cpu_counters(client: Client) -> list[str]:
    names = client.names("perfevent.hwcounters") + client.names("perfevent.bundle")
    return [name for name in names if client.desc(name).semantics == "counter"
            and any(str(instance).startswith("cpu") for instance in client.fetch(name))]


def problems(client: Client) -> str:
    texts = client.fetch("perfevent.status.config.problem").values()
    return "".join(f"{text}\n" for text in texts if ": optional, and skipped: " not in text)


def machine_lacks(stack: Stack) -> str:
    """The lines with which `pcp perfevent status` begins."""
    report = stack.run("pcp-perfevent", "status").stdout
    lacks = report[:report.index("Status:")]
    return f"{lacks}\n" if lacks else ""


def rate_table(before: dict[str, Values], after: dict[str, Values], seconds: float) -> str:
    cpus = sorted({cpu for values in after.values() for cpu in values},
                  key=lambda cpu: (len(cpu), cpu))[:CPUS_SHOWN]
    width = max(map(len, after))
    rows = [f"{'per second':{width}}" + "".join(f"{cpu:>15}" for cpu in cpus)]
    for name, now in after.items():
        rates = [f"{(now[cpu] - before[name][cpu]) / seconds:,.0f}"
                 if cpu in now and cpu in before[name] else "-" for cpu in cpus]
        rows.append(f"{name:{width}}" + "".join(f"{rate:>15}" for rate in rates))
    return "\n".join(rows)


def headlines(before: dict[str, Values], after: dict[str, Values], seconds: float) -> str:
    """What has no value is left out."""
    def measure(name: str) -> float | None:
        first, last = (sample.get(f"perfevent.{name}", {}).get(None) for sample in (before, after))
        if name.startswith("ratio.") or last is None:
            return last
        return None if first is None else float(last - first) / seconds

    lines = {title: [form.format(value * factor) for name, factor, form in parts
                     if (value := measure(name)) is not None]
             for title, parts in HEADLINES.items()}
    return "\n".join(f"{title + ':':13}{', '.join(parts)}"
                     for title, parts in lines.items() if parts)


def busiest_cgroups(stack: Stack) -> str:
    """Takes a second, if any cgroup is counted."""
    if not stack.client.value("perfevent.status.cgroups.counted"):
        return ""
    return stack.run("pcp-perfevent", "top", "-n", CGROUPS_SHOWN, check=False).stdout


def samples(stack: Stack, counters: list[str]) -> Iterator[str]:
    """The text for each second. A machine without IPC gets each CPU's counters instead."""
    served = set(stack.client.names())
    totals = served & {f"perfevent.{name}" for parts in HEADLINES.values() for name, _, _ in parts}
    names, describe = (sorted(totals), headlines) if IPC in served else (counters, rate_table)
    before, then = stack.client.fetch_all(names), time.monotonic()
    while True:
        cgroups = busiest_cgroups(stack)
        time.sleep(max(0, then + 1 - time.monotonic()))
        after, now = stack.client.fetch_all(names), time.monotonic()
        yield f"{describe(before, after, now - then)}\n\n{cgroups}".rstrip()
        before, then = after, now


def instructions(stack: Stack, metric: str) -> str:
    host = f"127.0.0.1:{stack.port}"
    return (f"While this runs, a private pmcd serves the metrics. From another terminal:\n"
            f"    pminfo -h {host} -ft perfevent\n"
            f"    pmval -h {host} {metric}\n")


def show(stack: Stack, counters: list[str]) -> None:
    live = sys.stdout.isatty()
    time.sleep(SETTLING_SECONDS)
    advice = machine_lacks(stack) + instructions(stack, counters[0])
    print(advice, flush=True)
    for text in islice(samples(stack, counters), None if live else SAMPLES_WITHOUT_TERMINAL):
        print(f"\033[H\033[J{text}\n\n{advice}\nCtrl-C ends it." if live else f"{text}\n",
              flush=True)


def run_again_as_root() -> NoReturn:
    """With -B, Python leaves no files of root's in the checkout."""
    print("Counting on whole CPUs needs privilege, so this goes on under sudo.", flush=True)
    settings = [f"{name}={os.environ[name]}" for name in ("PERFEVENT_BUILD", "PYTHONPATH")]
    os.execvp("sudo", ["sudo", "env", *settings, sys.executable, "-B", __file__])


def main() -> int:
    for ending in signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)
    os.umask(0o022)
    with Stack((ROOT / "config/perfevent.conf").read_text()) as stack:
        if names := per_cpu_counters(stack.client):
            show(stack, names)
            return 0
        reasons = problems(stack.client)
    is_root = os.geteuid() == 0
    if not is_root and shutil.which("sudo"):
        run_again_as_root()
    print(f"Nothing is counting. The agent says:\n{reasons}")
    if not is_root:
        print("Counting on whole CPUs needs privilege: run this as root.")
    return 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        print()
