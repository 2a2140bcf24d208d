# SPDX-License-Identifier: GPL-2.0-or-later
"""Tells shim.c which of the agent's calls to fail, and reads what it recorded."""

import ctypes
import mmap
import os
from enum import IntEnum
from pathlib import Path

from faults.crashes import Frame, parse_stack
from harness.programs import BUILD
from harness.stack import Stack
from harness.wait import wait_until

EVERY_FAULT = bool(os.environ.get("PERFEVENT_EVERY_FAULT"))
KILL = 0    # in place of an errno: the agent is killed at the call


class Kind(IntEnum):
    ALLOCATE = 1
    OPEN = 2
    READ = 3
    IOCTL = 4
    SAVE = 5    # each step of writing the file of ids
    BPF = 6


class _Fault(ctypes.Structure):
    _fields_ = [("kind", ctypes.c_int), ("nth", ctypes.c_int), ("error", ctypes.c_int),
                ("calls", ctypes.c_int), ("stack_count", ctypes.c_int),
                ("stacks", ctypes.c_uint64 * 3 * 4096),
                ("subject", ctypes.c_char * 256), ("failed_stack", ctypes.c_char * 8192),
                ("crash_stack", ctypes.c_char * 8192)]


class Injector:
    """Loads the shim into the agent of a stack that has not started yet."""

    def __init__(self, stack: Stack) -> None:
        self._status_file: Path = stack.root / "tmp/agent.status"
        with open(stack.root / "fault", "w+b") as file:
            file.truncate(ctypes.sizeof(_Fault))
            self._fault = _Fault.from_buffer(mmap.mmap(file.fileno(), 0))
        # pmcd kills its own child when the agent fails, so a subshell writes the status.
        stack.wrapper = [
            "sh", "-c", 'rm -f "$0"; ("$@" 2>log/early.log; echo $? >"$0"); :', self._status_file,
            "env", f"PERFEVENT_FAULT={file.name}", f"LD_PRELOAD={BUILD}/qa/helpers/faults/shim.so",
            "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0"]

    def arm(self, kind: Kind, nth: int = 0, error: int = KILL) -> None:
        """Counts calls of a kind from now on, and fails the nth (from 1) with that errno.

        A call made for a request is not counted if an earlier request made it with the same stack.
        Of the allocations and bpf() calls that have one stack, only the first two are.
        """
        fault = self._fault
        fault.nth, fault.error = nth, error
        fault.calls = fault.stack_count = 0
        fault.subject = fault.failed_stack = fault.crash_stack = b""
        fault.kind = kind

    def disarm(self) -> int:
        """Returns how many calls there were."""
        self._fault.kind = 0
        return int(self._fault.calls)

    @property
    def subject(self) -> str:
        """The file or function that was made to fail; empty if none was."""
        return os.fsdecode(self._fault.subject)

    @property
    def failed_stack(self) -> list[Frame]:
        return parse_stack(os.fsdecode(self._fault.failed_stack))

    @property
    def crash_stack(self) -> list[Frame]:
        return parse_stack(os.fsdecode(self._fault.crash_stack))

    def exit_status(self) -> int:
        """Waits for the agent to end, and gives its status as a shell does."""
        file = self._status_file
        return int(wait_until(lambda: file.exists() and file.read_text(), "the exit status"))
