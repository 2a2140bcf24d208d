# SPDX-License-Identifier: GPL-2.0-or-later
"""Each call that the agent makes fails in turn, in each thing that it does."""

import errno
import fcntl
import re
import signal
from collections import Counter

import pytest

from faults.injection import EVERY_FAULT, KILL, Injector, Kind
from faults.witness import CLOCK, CONFIG, Witness, witnessed_stack
from harness import metrics
from harness.client import PcpError
from harness.host import open_counters
from harness.software_machine import BOTH, needs_two_cpus
from harness.wait import wait_until

pytestmark = needs_two_cpus

ERRORS = {Kind.ALLOCATE: errno.ENOMEM, Kind.OPEN: errno.ENFILE, Kind.READ: errno.EIO,
          Kind.IOCTL: errno.EIO}
SAMPLES = 3
# The agent's own, and those of libpcp.
LAST_WORDS = r"out of memory|allocate memory|could not allocate|pmdaperfevent\(\d+\) Critical"
PMCD_USUAL_SECONDS = 5


def start_up(stack, witness):
    stack.start()
    witness.look()


def reload(stack, witness):
    for config in CONFIG + "[dynamic]\nsoft.ev10\n", CONFIG:
        stack.reload(config)
        witness.look()


def requests(stack, witness):
    client = stack.new_client()
    client.profile(CLOCK, [1])
    client.fetch_all([CLOCK, f"{metrics.STATUS}.event.state"])
    client.labels(CLOCK)
    client.instance_labels(CLOCK)
    client.help(CLOCK, long=True)
    witness.look()


def pause(stack, witness):
    with stack.lock_file.open() as lock:
        fcntl.lockf(lock, fcntl.LOCK_SH, 1)
        wait_until(lambda: stack.client.value(f"{metrics.STATUS}.paused"), "the pause")
        witness.look()
    wait_until(lambda: not stack.client.value(f"{metrics.STATUS}.paused"), "the pause to end")


def hotplug(stack, witness):
    online = stack.sysfs / "devices/system/cpu/online"
    for cpus, instances in ("0\n", ["cpu0"]), ("0-1\n", BOTH):
        online.with_suffix(".new").write_text(cpus)
        online.with_suffix(".new").rename(online)
        wait_until(lambda: list(witness.fetch().get(CLOCK, [])) == instances, f"CPUs {cpus}")
        witness.look()


# Libraries that do not survive the failure of one of their own allocations: libpcp as it starts
# and as it parses labels, and glibc as it looks up the user. The counts are printed.
CARELESS = {start_up: ("libpcp.so", "libc.so"), requests: ("libpcp.so",)}
CRASHES = (128 + signal.SIGSEGV, 128 + signal.SIGABRT)


def victims(calls):
    assert calls > 0, "the shim saw no such call"
    if EVERY_FAULT or calls <= SAMPLES:
        return range(1, calls + 1)
    return [calls * n // (SAMPLES + 1) + 1 for n in range(1, SAMPLES + 1)]


class Sweep:
    def __init__(self, stack, scene, kind):
        self.stack, self.scene, self.kind = stack, scene, kind
        self.injector = Injector(stack)
        self.restart()

    def restart(self):
        self.stack.stop()
        self.stack.patient = True
        self.stack.write_config(CONFIG)
        (self.stack.sysfs / "devices/system/cpu/online").write_text("0-1\n")
        self.witness = Witness(self.stack.start())
        self.witness.await_counting()
        assert metrics.problems(self.stack.client) == []

    def logs(self):
        """Before the agent's own log is open, its words go to the injector's."""
        return "".join(log.read_text() for log in self.stack.log_file.parent.glob("*.log"))

    def play(self, victim):
        """Returns the number of calls made, and whether every request was answered."""
        if self.scene is start_up:
            self.stack.stop()
            for file in self.stack.state_file, self.stack.log_file:
                file.unlink(missing_ok=True)
            self.witness = Witness(self.stack)
        # Without memory for a reply libpcp sends none, and pmcd has to give up waiting.
        self.stack.patient = self.kind != Kind.ALLOCATE
        if not self.stack.patient and self.scene is not start_up:
            self.stack.client.store("pmcd.control.timeout", PMCD_USUAL_SECONDS)
        self.injector.arm(self.kind, victim, ERRORS[self.kind])
        try:
            self.scene(self.stack, self.witness)
        except (PcpError, AssertionError, ProcessLookupError):
            # Without memory a request may fail, and the agent may end.
            if self.kind != Kind.ALLOCATE:
                raise
            return self.injector.disarm(), False
        return self.injector.disarm(), True

    def outcome(self, victim):
        if self.play(victim)[1]:
            try:
                self.witness.await_counting_or_complaint()
                return "carried on" if self.injector.subject else "not reached"
            except PcpError:
                assert self.kind == Kind.ALLOCATE
        self.stack.stop()
        status = self.injector.exit_status()
        if status in CRASHES and self.injector.subject.startswith(CARELESS.get(self.scene, ())):
            self.restart()
            return f"crashed in {self.injector.subject}"
        # The agent ends with 0 when pmcd does, and also when libpcp loses its way with pmcd.
        assert status == 0 or (status == 1 and re.search(LAST_WORDS, self.logs())), self.logs()
        self.restart()
        return "out of memory" if status else "a request failed"


@pytest.mark.parametrize("scene, kind", [
    *((scene, kind) for scene in (start_up, reload, hotplug) for kind in ERRORS),
    (requests, Kind.ALLOCATE), (requests, Kind.READ), (pause, Kind.READ), (pause, Kind.IOCTL),
], ids=lambda part: getattr(part, "__name__", None) or part.name.lower())
def test_no_failing_call_crashes_the_agent_or_falsifies_a_counter(new_stack, scene, kind):
    sweep = Sweep(witnessed_stack(new_stack), scene, kind)
    counters = open_counters(sweep.stack.agent_pid)
    sweep.play(0)
    calls, answered = sweep.play(0)
    assert answered
    outcomes, failures = Counter(), []
    for victim in victims(calls):
        try:
            outcomes[sweep.outcome(victim)] += 1
            wait_until(lambda: open_counters(sweep.stack.agent_pid) == counters,
                       "no counter to be left open")
        except (Exception, pytest.fail.Exception) as error:
            failures.append(f"call {victim} of {calls} ({sweep.injector.subject}): {error!r}")
            sweep.injector.disarm()
            sweep.restart()
    assert not failures, "\n".join(failures)
    assert outcomes["not reached"] < outcomes.total()
    print(dict(outcomes))


@pytest.mark.parametrize("error", [KILL, errno.ENOSPC], ids=["killed", "full"])
def test_saved_ids_survive_a_mishap_at_each_step_of_saving(new_stack, error):
    stack = witnessed_stack(new_stack)
    injector = Injector(stack)
    desc = stack.start().client.desc(CLOCK)
    injector.arm(Kind.SAVE)
    stack.reload(CONFIG + "[dynamic]\nsoft.tagged tag:0\n")
    steps = injector.disarm()
    assert steps >= 4
    for step in range(1, steps + 1):
        saved = stack.state_file.read_bytes()
        injector.arm(Kind.SAVE, step, error)
        config = CONFIG + f"[dynamic]\nsoft.tagged tag:{step}\n"
        if error == KILL:
            with pytest.raises(PcpError):
                stack.reload(config)
            assert injector.exit_status() == 128 + signal.SIGKILL
        else:
            stack.reload(config)
            assert "No space left" in "".join(metrics.problems(stack.client))
        injector.disarm()
        assert stack.state_file.read_bytes() == saved
        if error == KILL:
            stack.stop()
            stack.start()
        else:
            stack.reload()
        assert stack.client.desc(CLOCK) == desc and metrics.problems(stack.client) == []
        assert f"tagged_tag_{step}.value" in stack.state_file.read_text()
        assert list(stack.state_file.parent.iterdir()) == [stack.state_file]
