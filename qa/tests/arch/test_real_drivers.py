# SPDX-License-Identifier: GPL-2.0-or-later
"""Our planner and reader on Linux's own Arm and POWER PMU drivers, over QEMU's emulated counters.

QEMU counts cycles, at 1 GHz, and instructions. Other events count nothing, but take their counters.
"""

import subprocess
from collections import defaultdict
from functools import cache

import pytest

from harness.programs import BUILD, ROOT
from lab import guest

GUESTS = {
    # Under -icount instructions are counted, and a busy host cannot stretch the guest's time.
    "arm64": ("qemu-system-aarch64 -M virt -cpu cortex-a57 -icount shift=0,sleep=off",
              "ttyAMA0", "aarch64-linux-gnu-gcc"),
    "ppc64el": ("qemu-system-ppc64 -M pseries,x-vof=on -cpu power9 -icount shift=0,sleep=off",
                "hvc0", "powerpc64le-linux-gnu-gcc"),
}
# An event for every counter. Arm has six general ones and one for cycles. POWER9 has four general
# ones, and two that system-wide events reach only by these two raw codes.
FULL = {"arm64": "r1 r2 r3 r4 r5 instructions cycles".split(),
        "ppc64el": "r4880 r4084 instructions cycles r500fa r600f4".split()}
ONE_MORE = {"arm64": "r6", "ppc64el": "r488c"}


def config(events, options=""):
    return f"# observe {options}\n[dynamic]\n" + "\n".join(events) + "\n"


def cases(arch):
    full = FULL[arch]
    clash = {"clash": config(["cycles", "branch-misses", "iTLB-load-misses"])}
    return {"full": config(full), "over": config([*full, ONE_MORE[arch]]),
            "taken": config(full, "take=1"), "hotplug": config(full, "cycle=1"),
            "default": (ROOT / "config/perfevent.conf").read_text(),
            **(clash if arch == "ppc64el" else {})}


@cache
def transcript(arch):
    machine, console, compiler = GUESTS[arch]
    try:
        files = guest.prepare(BUILD, arch, [machine.split()[0], compiler])
    except guest.NoGuest as reason:
        pytest.skip(str(reason))
    (files / "cases").mkdir(exist_ok=True)
    for name, text in cases(arch).items():
        (files / f"cases/{name}.conf").write_text(text)
    # The kernel unpacks one archive after another.
    names = "".join(f"cases/{name}.conf\n" for name in cases(arch))
    extra = subprocess.check_output(["cpio", "--quiet", "-o", "-H", "newc"], cwd=files,
                                    input=f"cases\n{names}".encode())
    (files / "cases.initrd").write_bytes((files / "initrd").read_bytes() + extra)
    done = subprocess.run(
        [*machine.split(), *guest.QEMU_OPTIONS, "-smp", "2", "-m", "1024", "-serial", "stdio",
         "-kernel", files / "kernel", "-initrd", files / "cases.initrd",
         "-append", f"{guest.KERNEL_OPTIONS} quiet console={console}"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600, check=True)
    print(f"\n{done.stdout}")
    return done.stdout


class Observed:
    def __init__(self, arch, case):
        text = transcript(arch).partition(f"case {case}\n")[2].partition("\ncase ")[0]
        self.lines = defaultdict(list)
        for kind, *words in map(str.split, filter(None, text.splitlines())):
            self.lines[kind].append(words)
        assert self.lines["status"] == [["0"]] and not self.lines["error"], text
        self.states = {state for _, _, state, _, _ in self.lines["rate"]}
        self.duty_cycle = min(float(words[-1]) for words in self.lines["rate"])

    def sizes(self, cpu="cpu1"):
        return sorted(int(size) for name, size, *_ in self.lines["group"]
                      if f"/{cpu}/" in name and not name.startswith("software"))

    def assert_counts_cycles(self, name="cycles"):
        found = {cpu: float(rate) for event, cpu, _, rate, _ in self.lines["rate"] if event == name}
        # An emulated counter loses the time that it takes to emulate each rotation.
        assert found == pytest.approx({"cpu0": 1e9, "cpu1": 1e9},
                                      rel=0.01 if self.states == {"counting"} else 0.1)


@pytest.fixture(params=GUESTS)
def arch(request):
    return request.param


@pytest.mark.parametrize("case", ["full", "hotplug"])
def test_every_counter_is_used_by_one_group(arch, case):
    seen = Observed(arch, case)
    assert (seen.sizes(), seen.states) == ([len(FULL[arch])], {"counting"})
    seen.assert_counts_cycles()


def test_one_event_too_many_makes_groups_that_take_turns(arch):
    """All but one of them run at a time. With two groups, each would get only half of the time."""
    seen = Observed(arch, "over")
    assert (seen.sizes(), seen.states) == ({"arm64": [2, 2, 2, 2], "ppc64el": [2, 2, 3]}[arch],
                                           {"multiplexed"})
    assert seen.duty_cycle == pytest.approx(1 - 1 / len(seen.sizes()), abs=0.1)
    seen.assert_counts_cycles()


def test_only_a_trial_leader_makes_the_arm_driver_refuse_the_eighth():
    assert Observed("arm64", "over").lines["accepted"] == [["7", "8"]]


def test_events_that_need_the_same_counter_are_kept_apart():
    seen = Observed("ppc64el", "clash")
    assert seen.sizes() == [1, 2]
    seen.assert_counts_cycles()


def test_a_starved_group_is_split(arch):
    seen = Observed(arch, "taken")
    assert seen.states == {"multiplexed"} and seen.duty_cycle > 0.55
    assert len(seen.lines["rate"]) == 2 * len(FULL[arch])
    seen.assert_counts_cycles()


def test_default_config_does_not_multiplex(arch):
    seen = Observed(arch, "default")
    assert (seen.states, seen.duty_cycle) == ({"counting"}, 1)
    seen.assert_counts_cycles("bundle.ipc.cycles")
