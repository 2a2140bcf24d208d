# SPDX-License-Identifier: GPL-2.0-or-later
"""What an operator does on the guest, and what its kernel says that a cgroup has used."""

import json
import re
from dataclasses import dataclass
from shlex import quote
from typing import Any

from pytest import approx

from deploy.recipes import Recipe
from harness.programs import ROOT
from managers.guest import Guest

AGENT = "/var/lib/pcp/pmdas/perfevent-ng"
CONFIG = "/etc/pcp/perfevent/perfevent-ng.conf"
ARCHIVES = "/var/log/pcp/pmlogger/node1"
CPU_TIME = "perfevent.cgroup.cpu_clock.value"
FAULTS = "perfevent.cgroup.page_faults.value"

# Emulation makes the BPF program so slow that the default limit would shed its events.
NO_SHEDDING = "[agent]\nmax_overhead = 100%\n"
# It takes some seconds and some thousand page faults, and works with busybox too.
WORK = "awk 'BEGIN { for (i = 0; i < 150000; i++) a[i] = i }'"

# The guest has no PMU. With these variants, a recipe's cycles are the CPU time and its cache misses
# are the page faults, both of which the kernel accounts for by itself.
_SOFTWARE_VARIANTS = {
    "ipc": {"cycles": "cpu-clock", "instructions": "2 * cpu-clock"},
    "cache": {"instructions": "2 * cpu-clock", "llc_misses": "page-faults"},
    "memory": {"read": "page-faults", "write": "page-faults", "traffic": "2 * page-faults"},
    "topdown": {"slots": "10 * cpu-clock", "issued_slots": "3 * cpu-clock",
                "retiring": "2 * cpu-clock", "bad_speculation": "cpu-clock",
                "frontend_bound": "cpu-clock", "backend_bound": "6 * cpu-clock"},
}


@dataclass
class Usage:
    nanoseconds: float
    faults: float

    def assert_near(self, truth: "Usage") -> None:
        # The two clocks start and stop at different points of a context switch, and memory.stat
        # also counts the pages that the kernel touches for a task, as at exec.
        assert self.nanoseconds == approx(truth.nanoseconds, rel=0.05)
        assert self.faults == approx(truth.faults, rel=0.05)


def _instances(text: str) -> dict[str, float]:
    """The last value of each instance that pminfo or pmlogdump prints."""
    return {name: float(value) for name, value in re.findall(r'or "(.*)"\] value (\S+)', text)}


class Node(Guest):
    def unpack(self, package: bytes) -> None:
        self.write("/root/agent.deb", package)
        self.run("dpkg -i agent.deb")

    def install(self) -> str:
        """Returns what Install prints, which is also left in install.log."""
        return self.run(f"{AGENT}/Install </dev/null 2>&1 | tee install.log")

    def configure(self, config: str) -> None:
        self.write(CONFIG, config + NO_SHEDDING)
        self.run("pcp perfevent check && pcp perfevent reload")

    def use_software_bundles(self) -> None:
        for name, outputs in _SOFTWARE_VARIANTS.items():
            head = (ROOT / f"config/bundles/{name}.conf").read_text().split("\n[variant")[0]
            self.write(f"/etc/pcp/perfevent/bundles/{name}.conf", head + "\n[variant software]\n"
                       + "".join(f"{output} = {terms}\n" for output, terms in outputs.items()))

    def follow(self, recipe: Recipe) -> str:
        """Runs the recipe's next command."""
        done = self.attempt(recipe.next_script())
        assert (done.returncode, done.stderr) == (0, ""), done
        return done.stdout

    def status(self) -> Any:
        return json.loads(self.run("pcp perfevent status --json"))

    def main_pid(self, unit: str) -> int:
        return int(self.run(f"systemctl is-active -q {unit}; systemctl show -P MainPID {unit}"))

    def served(self, metric: str) -> dict[str, float]:
        return _instances(self.run(f"pminfo -f {metric}"))

    def logged(self, metric: str) -> dict[str, float]:
        """From the archive that pmlogger is writing."""
        [archive] = self.status()["logged"]["archives"]
        return _instances(self.run(f"pmlogdump {archive} {metric}"))

    def wait_for_sample(self) -> None:
        """Until pmlogger has logged the agent at a time after now."""
        [archive] = self.status()["logged"]["archives"]
        count = f"pmlogdump {archive} perfevent.active | {{ grep -c value || true; }}"
        self.wait_for(f"[ $({count}) -gt {int(self.run(count))} ]")

    def start_service(self, name: str, *options: str) -> str:
        """Returns its cgroup, once it has done the work and is idle."""
        script = f"{WORK}; touch /tmp/{name}.done; exec sleep infinity"
        self.run(f"systemd-run -u {name} {' '.join(options)} sh -c {quote(script)}")
        return self.wait_for(f"[ -e /tmp/{name}.done ]; "
                             f"systemctl show -P ControlGroup {name}").strip()

    def truth(self, cgroup: str) -> Usage:
        # memory.stat can be two seconds behind.
        stats = dict(line.split() for line in self.run(
            f"sleep 3; cd /sys/fs/cgroup{quote(cgroup)}; cat cpu.stat memory.stat").splitlines())
        return Usage(1000 * int(stats["usage_usec"]), int(stats["pgfault"]))

    def served_usage(self, cgroup: str) -> Usage:
        return Usage(self.served(CPU_TIME)[cgroup], self.served(FAULTS)[cgroup])

    def logged_usage(self, cgroup: str) -> Usage:
        return Usage(self.logged(CPU_TIME)[cgroup], self.logged(FAULTS)[cgroup])
