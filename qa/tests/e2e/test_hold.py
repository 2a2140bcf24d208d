# SPDX-License-Identifier: GPL-2.0-or-later
"""No client below root sees energy, a cgroup or a process at a finer grain than 100 ms."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from e2e.scripted import describe, steady_stack
from harness import programs
from harness.client import Client, PcpError
from harness.job_report import runs_of
from harness.jobs import NO_SHEDDING
from harness.wait import wait_until

HOLD = 0.1
CLOCK = "perfevent.cgroup.software.cpu_clock.value"
BY_CPU = "perfevent.hwcounters.software.cpu_clock.value"
FORMULA = "metrics = busy\n[metrics]\nbusy = cpu\\-clock / duration_time / 1e9"
bpf_only = pytest.mark.parametrize("method", ["bpf"], indirect=True)


def stranger(stack):
    """Over TCP a client has no credentials."""
    return Client(f"127.0.0.1:{stack.port}")


@contextmanager
def running(*command):
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    try:
        yield process
    finally:
        programs.stop(process)


@pytest.fixture
def busy(tree):
    tree.make("busy")
    with running("sh", "-c", "while :; do :; done") as process:
        (tree.root / "busy/cgroup.procs").write_text(str(process.pid))
        yield tree.instance("busy")


def watch(look, clients, seconds=0.8):
    """The different things that the clients see in turn, and how many they should see at most."""
    seen, began, looks = set(), time.monotonic(), 0
    while time.monotonic() < began + seconds or len(seen) < 2:
        seen.add(look(clients[looks % len(clients)]))
        looks += 1
        assert time.monotonic() < began + 60, "nothing changes"
    return seen - {None}, (time.monotonic() - began) / HOLD + 2


def test_many_connections_share_one_reading_whatever_else_reads(tree, method, start, busy):
    stack = start(tree.config(extra=FORMULA))
    others = ["perfevent.status.event.code", "perfevent.metric.total.busy", BY_CPU,
              "perfevent.group.running"]

    def look(client):
        client.fetch(others[0])
        others.append(others.pop(0))
        return client.fetch(CLOCK)[busy]
    seen, most = watch(look, [stranger(stack) for _ in range(7)])
    assert len(seen) <= most


def test_roots_readings_give_a_stranger_no_more(tree, method, start, busy):
    stack = start(tree.config())

    def look(client):
        stack.client.fetch(CLOCK)
        try:
            return client.fetch(CLOCK)[busy]
        except PcpError as error:
            assert "Try again" in str(error)
            return None
    seen, most = watch(look, [stranger(stack)], seconds=1.5)
    assert len(seen) <= most


@bpf_only
def test_each_formula_covers_whole_holds_and_counters_by_cpu_stay_fresh(tree, method, start, busy):
    stack = start(tree.config(extra=FORMULA))
    names = ["perfevent.cgroup.metric.busy", "perfevent.formula.interval.cgroup.metric.busy",
             BY_CPU]
    client, intervals, clocks = stranger(stack), [], []
    client.fetch_all(names)
    while len(intervals) < 3:
        value, interval, clock = client.fetch_all(names).values()
        assert bool(value) == bool(interval)
        intervals += interval.values()
        clocks.append(clock["cpu0"])
    assert min(intervals) >= HOLD and len(set(clocks)) == len(clocks)


@bpf_only
def test_births_and_deaths_show_only_from_hold_to_hold(tree, method, start):
    stack, made = start(tree.config()), []

    def look(client):
        made.append(tree.root / f"job_{len(made)}")
        made[-1].mkdir()
        made[-1].rmdir()
        stack.client.fetch(CLOCK)
        time.sleep(0.01)
        return len(client.instances(CLOCK))
    seen, most = watch(look, [stranger(stack) for _ in range(3)])
    assert len(seen) <= most
    for name in "start_time", "end_time":
        times = stranger(stack).fetch(f"perfevent.status.cgroup.{name}")
        exact = stack.client.fetch(f"perfevent.status.cgroup.{name}")
        assert times and all(round(seconds, 1) == seconds and 0 <= seconds - exact[job] < 0.1001
                             for job, seconds in times.items())
    made[0].mkdir()
    wait_until(lambda: stranger(stack).fetch("perfevent.status.cgroup.earlier_runs"), "a new run")
    first, _ = runs_of("-h", f"127.0.0.1:{stack.port}", "0")
    assert round(first["end"], 1) == first["end"]


@bpf_only
def test_a_dashboard_gets_new_values_beside_a_client_that_never_rests(tree, method, start, busy):
    stack = start(tree.config())
    dashboard, pest = stranger(stack), stranger(stack)
    dashboard.fetch(CLOCK)
    for _ in range(3):
        time.sleep(3 * HOLD)
        held = pest.fetch(CLOCK)[busy]
        time.sleep(0.02)
        assert dashboard.fetch(CLOCK)[busy] > held


# Processes are shown only to clients with credentials, so these are programs that run as a user.
WATCH_PROCESS = """
import sys, time
from harness.client import Client
host, metric, pid = sys.argv[1:]
clients, seen, began = [Client(host) for _ in range(5)], set(), time.monotonic()
while time.monotonic() < began + 0.6 or len(seen) < 3:
    clients.append(clients.pop(0))
    seen |= {value for name, value in clients[0].fetch(metric).items() if name.startswith(pid)}
print(len(seen), time.monotonic() - began)
"""


@bpf_only
@pytest.mark.parametrize("user", ["nobody", "pcp"])
def test_a_process_is_held_for_its_owner_and_for_pcps_user(tree, method, start, user):
    stack = start(f"[processes]\nevents = software.cpu-clock\n[agent]\n{NO_SHEDDING}")
    stack.root.chmod(0o755)
    shutil.copytree(programs.ROOT / "qa/helpers/harness", stack.root / "harness")
    metric = "perfevent.process.software.cpu_clock.value"
    busy = stack.spawn(["sh", "-c", "while :; do :; done"], user="nobody")
    name = f"{busy.pid:06} sh"
    wait_until(lambda: name in stack.client.fetch(metric), "the process to be counted")
    seen, seconds = stack.run(sys.executable, "-c", WATCH_PROCESS, stack.host, metric, name,
                              user=user).stdout.split()
    assert int(seen) <= float(seconds) / HOLD + 2


@pytest.mark.parametrize("config, name", [
    ("[dynamic]\npower/energy-pkg/\n", "pkg.value"),
    ("[bundles]\npower\n[agent]\nper = socket\n", "by.socket.bundle.power.package"),
    ("[dynamic]\npower.energy-pkg\n[joules:derived]\npower.energy-pkg 2\n", "joules.value"),
    ("[metrics]\nwatts = power@energy\\-pkg@ / duration_time\n", "total.watts")],
    ids=["event", "bundle", "derived", "formula"])
def test_energy_is_held_too(new_stack, config, name):
    stack = steady_stack(new_stack, config, describe("skylake-sp"),
                         {"power/energy-pkg/": 10**9}).start()
    metric = min((each for each in stack.client.names() if each.endswith(name)), key=len)

    def look(client):
        return tuple(client.fetch(metric).values()) or None
    clients = [stranger(stack) for _ in range(3 if "watts" not in name else 1)]
    seen, most = watch(look, clients, seconds=0.3)
    assert len(seen) <= most
    assert look(stack.client) != look(stack.client)
