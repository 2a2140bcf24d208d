# SPDX-License-Identifier: GPL-2.0-or-later
"""`make run`, as a newcomer meets it."""

import os
import pty
import re
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import demo
from deploy.xeon import BIG_POD, xeon_stack
from harness.host import CPU_NAMES, PARANOID
from harness.programs import BUILD, ROOT, run
from harness.wait import wait_until

pytestmark = [pytest.mark.once,
              pytest.mark.skipif(os.geteuid() != 0, reason="counting on every CPU needs root")]

MAKE_RUN = ["make", "--no-print-directory", "run"]


@pytest.fixture
def checkout():
    """Options that run a command in a built copy of the project. It must leave no files."""
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as name:
        copy, scratch = Path(name), Path(name) / "tmp"
        for directory in copy / "build", scratch:
            directory.mkdir()
        copy.chmod(0o755)
        scratch.chmod(0o1777)
        run(["cp", "-a", "GNUmakefile", "pmda", "config", "qa", copy], cwd=ROOT)
        run(["cp", "-a", "pmda", "libperfevent.a", "pmdaperfevent", "perfalloc", "pcp-perfevent",
             copy / "build"], cwd=BUILD)
        options = {"cwd": copy, "env": {"PATH": "/usr/bin:/bin", "TMPDIR": str(scratch)}}
        run(["make"], **options)
        yield options
        assert list(scratch.iterdir()) == []


def test_without_a_terminal_it_shows_a_few_samples_and_ends(checkout):
    checkout["cwd"].joinpath("config").chmod(0o700)   # as in a checkout under root's home
    output = run(MAKE_RUN, **checkout).stdout
    assert len(re.findall(rf"^(per second +{CPU_NAMES[0]}|Kernel: )", output, re.MULTILINE)) == 3
    assert re.search(r"^(perfevent\.\S+|Kernel:) +[1-9]", output, re.MULTILINE)
    has_pmu = any(Path("/sys/bus/event_source/devices").glob("[ac][rp][mu]*"))
    assert has_pmu or re.search(r"^Machine: +no hardware PMU", output, re.MULTILINE)


def test_on_a_terminal_its_advice_works_and_ctrl_c_ends_it(checkout):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(MAKE_RUN, stdin=theirs, stdout=theirs, stderr=theirs,
                               start_new_session=True, **checkout)
    screen = bytearray()

    def shown():
        if select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return b"Ctrl-C" in screen

    try:
        wait_until(shown, "the first rates")
        pminfo, pmval = (re.search(rf"{tool} -h .*", screen.decode())[0].split()
                         for tool in ("pminfo", "pmval"))
        assert "perfevent.active" in run(pminfo).stdout
        assert CPU_NAMES[0] in run([pmval[0], "-s", "1", "-r", *pmval[1:]]).stdout
    finally:
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert "refused" in run(pminfo, check=False).stderr


def test_with_a_pmu_it_shows_the_machines_figures_and_the_busiest_cgroups(tree, new_stack):
    stack = xeon_stack(new_stack, tree, "ipc")
    text = next(demo.samples(stack, demo.per_cpu_counters(stack.client)))
    lines = dict(re.findall(r"^(\w+): +(.*)", text, re.MULTILINE))
    assert list(lines) == list(demo.HEADLINES)
    assert lines["IPC"] == "1.50 instructions per cycle"
    assert lines["Topdown"] == "retiring 40%, bad speculation 10%, front end 20%, back end 30%"
    assert lines["Misses"] == "last-level cache 10.0 MPKI, branches 13.3 MPKI"
    assert BIG_POD[:8] in text and "perfevent.bundle" not in text


def test_a_rate_needs_two_values_and_a_line_needs_one():
    traffic, read = (f"perfevent.bundle.memory.total.{name}" for name in ("traffic", "read"))
    before = {traffic: {None: 2**30}, read: {}, demo.IPC: {None: 1.5}}
    after = {traffic: {None: 4 * 2**30}, read: {None: 2**30}, demo.IPC: {}}
    assert demo.headlines(before, after, 2) == "Memory:      1.50 GiB/s"


@pytest.mark.skipif(PARANOID < 1, reason="perf_event_paranoid lets everyone count here")
@pytest.mark.skipif(shutil.which("sudo") is not None, reason="this machine has sudo")
def test_without_privilege_or_sudo_it_explains_itself(checkout):
    done = run(MAKE_RUN, user="nobody", check=False, **checkout)
    assert done.returncode != 0
    assert "perf_event_paranoid" in done.stdout and "run this as root" in done.stdout
    assert "optional, and skipped" not in done.stdout


@pytest.mark.skipif(PARANOID < 1, reason="perf_event_paranoid lets everyone count here")
def test_without_privilege_it_goes_on_under_sudo(checkout):
    sudo = checkout["cwd"] / "bin/sudo"
    sudo.parent.mkdir()
    sudo.symlink_to("/bin/echo")
    checkout["env"]["PATH"] = f"{sudo.parent}:/usr/bin:/bin"
    asked = run(MAKE_RUN, user="nobody", **checkout).stdout.splitlines()[-1]
    assert "pmval -h" in run(asked.split(), **checkout).stdout
