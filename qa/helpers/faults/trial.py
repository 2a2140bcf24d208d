# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs an operation with one call failing, and judges what the agent made of it."""

import errno
import re
from typing import Any, Callable

from faults import operations
from faults.crashes import format_stack, library_at_fault
from faults.injection import Injector, Kind
from harness import metrics
from harness.client import PcpError
from harness.host import open_counters
from harness.wait import DEADLINE_SECONDS, wait_until

ERRORS = {Kind.ALLOCATE: errno.ENOMEM, Kind.OPEN: errno.ENFILE, Kind.READ: errno.EIO,
          Kind.IOCTL: errno.EIO, Kind.BPF: errno.ENOMEM}
NOT_REACHED = "not reached"
# What the agent or libpcp logs before it exits for lack of memory.
_OUT_OF_MEMORY = r"out of memory|allocate memory|could not allocate|pmdaperfevent\(\d+\) Critical"
_PMCD_DEFAULT_TIMEOUT = 5


class Trial:
    """Each run has a new agent, so that the nth call is the same call every time."""

    def __init__(self, setup: operations.Setup, operation: Callable[[Any], None],
                 kind: Kind) -> None:
        self._setup, self._operation, self._kind = setup, operation, kind
        self._stack = setup.stack
        self._injector = Injector(setup.stack)
        self._counters = 0

    def count_calls(self) -> int:
        """Runs the operation with no call failing. This must come first."""
        self._prepare(0)
        self._operation(self._setup)
        calls = self._injector.disarm()
        self._setup.checker.await_counting()
        assert metrics.problems(self._stack.client) == []
        self._counters = open_counters(self._stack.agent_pid)
        return calls

    def fail_call(self, nth: int) -> str:
        """Returns the outcome if it is an acceptable one, and raises otherwise."""
        self._prepare(nth)
        try:
            self._operation(self._setup)
            self._injector.disarm()
            self._stack.client.store("pmcd.control.timeout", DEADLINE_SECONDS)
            outcome = self._await_recovery()
        except (PcpError, AssertionError, ProcessLookupError):
            # A request may fail only for lack of memory, or because a library crashed.
            if self._kind != Kind.ALLOCATE and not self._library_at_fault():
                raise
            outcome = "a request failed"
        finally:
            self._injector.disarm()
        self._stack.stop()
        # The status is 0 when the agent ends with pmcd, or pmcd has given up on it.
        if status := self._injector.exit_status():
            return self._judge_exit(status)
        return outcome if self._injector.subject else NOT_REACHED

    def stacks(self) -> str:
        """Where the last run's call failed, and where the agent crashed if it did."""
        injector = self._injector
        text = f"  {injector.subject} failed at:\n{format_stack(injector.failed_stack)}"
        if injector.crash_stack:
            text += f"  crashed at:\n{format_stack(injector.crash_stack)}"
        return text

    def _prepare(self, nth: int) -> None:
        # Without memory for a reply libpcp sends none, and pmcd has to time out.
        may_time_out = self._kind == Kind.ALLOCATE and nth > 0
        self._setup.reset()
        if self._operation is operations.start_up:
            self._stack.patient = not may_time_out
        else:
            self._stack.start()
            self._setup.checker.await_counting()
            if may_time_out:
                self._stack.client.store("pmcd.control.timeout", _PMCD_DEFAULT_TIMEOUT)
        self._injector.arm(self._kind, nth, ERRORS[self._kind])

    def _await_recovery(self) -> str:
        self._setup.checker.await_recovery()
        if self._libbpf_has_given_up():
            return "counted without BPF"
        wait_until(lambda: open_counters(self._stack.agent_pid) == self._counters,
                   f"exactly {self._counters} counters to be open")
        return "carried on"

    def _libbpf_has_given_up(self) -> bool:
        """libbpf tries the kernel's features once in a process, so no reload mends a failure."""
        return (self._operation is operations.start_up
                and any(frame.symbol == "bpf_object__load" for frame in self._injector.failed_stack)
                and "did not take the BPF program" in "".join(metrics.problems(self._stack.client)))

    def _library_at_fault(self) -> str | None:
        return library_at_fault(self._injector.failed_stack, self._injector.crash_stack)

    def _judge_exit(self, status: int) -> str:
        # The agent writes to early.log until it has opened its own log.
        files = self._stack.log_file.with_name("early.log"), self._stack.log_file
        logs = "".join(file.read_text(errors="replace") for file in files if file.exists())
        if self._kind == Kind.ALLOCATE and status == 1 and re.search(_OUT_OF_MEMORY, logs):
            return "out of memory"
        if function := self._library_at_fault():
            return f"crashed by {function}"
        raise AssertionError(f"the agent ended with status {status}\n{logs}")
