# SPDX-License-Identifier: GPL-2.0-or-later
"""`make run`: the agent under a private pmcd, with its per-CPU rates on the screen."""

import itertools
import os
import signal
import sys
import time

from harness.client import Client, Values
from harness.programs import ROOT
from harness.stack import Stack

SAMPLES_WITHOUT_TERMINAL = 3
CPUS_SHOWN = 6
# An event that has not advanced by then is called dead.
SETTLING_SECONDS = 0.2


def per_cpu_counters(client: Client) -> list[str]:
    names = client.names("perfevent.hwcounters") + client.names("perfevent.bundle")
    return [name for name in names if client.desc(name).semantics == "counter"
            and any(str(instance).startswith("cpu") for instance in client.fetch(name))]


def problems(client: Client) -> str:
    return "".join(f"{text}\n" for text in client.fetch("perfevent.status.config.problem").values())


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


def instructions(stack: Stack, metric: str) -> str:
    host = f"127.0.0.1:{stack.port}"
    return (f"While this runs, a private pmcd serves these metrics. From another terminal:\n"
            f"    pminfo -h {host} -ft perfevent\n"
            f"    pmval -h {host} {metric}\n")


def show_rates(stack: Stack, names: list[str]) -> None:
    live = sys.stdout.isatty()
    time.sleep(SETTLING_SECONDS)
    advice = machine_lacks(stack) + instructions(stack, names[0])
    print(advice, flush=True)
    before, then = stack.client.fetch_all(names), time.monotonic()
    for _ in itertools.count() if live else range(SAMPLES_WITHOUT_TERMINAL):
        time.sleep(1)
        after, now = stack.client.fetch_all(names), time.monotonic()
        table = rate_table(before, after, now - then)
        print(f"\033[H\033[J{table}\n\n{advice}\nCtrl-C ends it." if live else f"{table}\n",
              flush=True)
        before, then = after, now


def main() -> int:
    for ending in signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)
    os.umask(0o022)
    with Stack((ROOT / "config/perfevent.conf").read_text()) as stack:
        names = per_cpu_counters(stack.client)
        if not names:
            print(f"Nothing is counting. The agent says:\n{problems(stack.client)}")
            if os.geteuid() != 0:
                print("Counting on whole CPUs needs privilege: try `sudo make run`.")
            return 1
        show_rates(stack, names)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        print()
