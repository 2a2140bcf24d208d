# SPDX-License-Identifier: GPL-2.0-or-later
"""Everything at once: fetches, reloads, hotplug, perfalloc, cgroup churn and stolen counters."""

import itertools
import os
import re
import time
from contextlib import nullcontext
from pathlib import Path

from harness.wait import DEADLINE_SECONDS, wait_until
from lab import hardware, rates
from lab.agent import general, raw_config, raw_rates
from lab.meter import Meter, values

SECONDS = float(os.environ.get("SOAK_SECONDS", 8))
PHASES = max(2, int(SECONDS // 60))

CONFIG = (raw_config(general(10)) + "[bundles]\nipc\ntopdown\nmemory\n"
          "[cgroups]\nmatch = /soak-*\nevents = cycles rb7\n"
          "[dynamic]\nuncore_imc_0.cas_count_read\n")
TRUTH = {
    **values(raw_rates(general(10))),
    **values({"uncore_imc_0.cas_count_read": rates.uncore(rates.CAS_READ, 0)}),
    "perfevent.bundle.topdown.retiring": rates.topdown("retiring"),
    "perfevent.bundle.ipc.total.cycles": {None: sum(rates.core(rates.CYCLES).values())},
}
# One round of each disturbance. $1 is the config and $n the round.
ROUNDS = {
    "reload": 'printf "re%x\\n" $((n % 3)) | cat plain.conf - >new.conf; mv new.conf "$1"; '
              "pmstore perfevent.control.reload 1 >/dev/null",
    "hotplug": "online=/sys/devices/system/cpu/cpu$((n % 3 + 1))/online; "
               "echo 0 >$online; sleep 0.$((n % 2 * 2)); echo 1 >$online",
    "perfalloc": "perfalloc true",
    "cgroups": "group=/sys/fs/cgroup/soak-$$-$n; mkdir $group; "
               "sh -c 'echo $$ >$0/cgroup.procs; sleep 0.1' $group; rmdir $group",
}


def disturb(stack, meter, seconds):
    """Goes on for that long, and until every disturbance has had three rounds."""
    go = stack.root / "go"
    go.touch()
    loops = [stack.spawn(
        ["sh", "-ec", f"n=0; while [ -e go ] || [ $n -lt 3 ]; do {commands}; n=$((n + 1)); "
         f"sleep 0.3; done; echo {name}: $n rounds", name, stack.config_file])
        for name, commands in ROUNDS.items()]
    end = time.monotonic() + seconds
    for taken in itertools.cycle([False, True]):
        with hardware.counters_taken(2, cpus=[0]) if taken else nullcontext():
            for _ in range(5):
                meter.sample()
                stack.client.fetch("perfevent.cgroup.cycles.value")
                time.sleep(0.1)
        if time.monotonic() > end:
            break
    go.unlink()
    assert [loop.wait(DEADLINE_SECONDS) for loop in loops] == [0] * len(loops)
    stack.reload(CONFIG)


def descriptors(stack):
    return len(os.listdir(f"/proc/{stack.agent_pid}/fd"))


def private_kilobytes(stack):
    status = Path(f"/proc/{stack.agent_pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1])


def test_soak(start):
    stack = start(CONFIG)
    (stack.root / "plain.conf").write_text(CONFIG)
    # A total can rise while some of it awaits a turn, as in a sum or just after a reload.
    meter = Meter(stack, TRUTH)
    meter.sample()
    at_rest = descriptors(stack)

    memory = []
    for _ in range(PHASES):
        disturb(stack, meter, SECONDS / PHASES)
        wait_until(lambda: meter.sample() and descriptors(stack) == at_rest,
                   f"{at_rest} descriptors, as at the start")
        memory.append(private_kilobytes(stack))
    print(f"{at_rest} descriptors; private memory after each phase: {memory} kB")
    meter.assert_true_rates()
    # The heap's high-water mark depends on which disturbances happen to coincide.
    assert memory[-1] < memory[0] + 512
