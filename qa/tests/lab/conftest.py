# SPDX-License-Identifier: GPL-2.0-or-later
"""Every test here runs inside a guest. suite.py boots them; a new test_*.py needs nothing more.

A test first calls hardware.become() for the machine that it wants. Guests have 4 CPUs, unless the
file has a line such as `GUEST_CPUS = 16`.
"""

import os
from functools import cache
from pathlib import Path
from typing import Iterator

import pytest

pytest.register_assert_rewrite("lab")

from lab import hardware  # noqa: E402

_KERNEL_WARNED_OR_DIED = 1 << 9 | 1 << 7


def pytest_runtest_setup() -> None:
    if not hardware.IN_GUEST:
        pytest.skip(os.environ.get("LAB_SKIP", "runs only in a guest: make check-lab"))


@cache
def _claim(claims: str, file: str) -> bool:
    try:
        Path(claims, file).mkdir()
    except FileExistsError:
        return False
    return True


def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    """Guests that run side by side pass over the files that another has begun."""
    claims = os.environ.get("LAB_CLAIMS")
    return True if claims and not _claim(claims, item.path.name) else None


@pytest.fixture(autouse=True)
def sound_machine() -> Iterator[None]:
    """Undoes what a test did to the CPUs, and fails one that upsets the kernel."""
    paranoid, faults = hardware.PARANOID.read_text(), _kernel_faults()
    yield
    hardware.PARANOID.write_text(paranoid)
    for cpu in hardware.CPUS[1:]:
        hardware.set_online(cpu, True)
    assert _kernel_faults() == faults, os.popen("dmesg").read()[-5000:]


def _kernel_faults() -> int:
    return int(Path("/proc/sys/kernel/tainted").read_text()) & _KERNEL_WARNED_OR_DIED
