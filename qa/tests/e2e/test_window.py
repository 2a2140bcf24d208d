# SPDX-License-Identifier: GPL-2.0-or-later
"""What a client without an earlier fetch gets, while a bursty load runs on the real kernel."""

import os
import re
import threading
import time
from contextlib import contextmanager

import pytest

from deploy.prometheus import Prometheus
from deploy.proxy import Proxy
from harness.wait import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.once

PAGES, PERIOD, WINDOW = 400, 1, 5
FAULTS = "perfevent.cgroup.metric.faults"


@contextmanager
def bursts(cgroup):
    """A late burst does not delay the next, so the mean holds on a busy machine too."""
    done = threading.Event()

    def work(load):
        due = time.monotonic()
        while not done.wait(max(0, (due := due + PERIOD) - time.monotonic())):
            load.fault(PAGES, min(os.sched_getaffinity(0)))

    with Workload(cgroup=cgroup) as workload:
        thread = threading.Thread(target=work, args=[workload])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def test_two_prometheus_servers_and_a_pminfo_each_get_the_mean(start, tree):
    tree.make("bursty")
    stack = start(tree.config(events="software.page-faults", extra="metrics = faults")
                  + f"window = {WINDOW}s\n[metrics]\nfaults = page\\-faults / duration_time\n")
    proxy = Proxy(stack)

    def pminfo():
        return float(re.findall(r"value (\S+)", stack.run("pminfo", "-h", stack.host, "-f",
                                                          FAULTS).stdout)[0])

    def scraped(server):
        series = server.get("query", query=f"{FAULTS.replace('.', '_')}[5m]")["result"]
        return [float(value) for each in series for when, value in each["values"] if when > settled]

    with bursts(tree.root / "bursty"):
        settled = time.time() + 2 * WINDOW
        servers = [Prometheus(proxy, {"host": stack.host}, {}) for _ in range(2)]
        by_pminfo = []

        def all_have_enough():
            if (value := pminfo()) is not None and time.time() > settled:
                by_pminfo.append(value)
            if len(by_pminfo) % 5 == 2:
                stack.reload()
            time.sleep(0.3)
            return all(len(scraped(server)) >= 4 for server in servers)
        wait_until(all_have_enough, "four scrapes by each server")
        # A window has a burst more or fewer than its share, and another if one came late.
        for values in by_pminfo, *map(scraped, servers):
            assert values == pytest.approx([PAGES / PERIOD] * len(values), rel=2 * PERIOD / WINDOW)
