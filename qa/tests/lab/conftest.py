# SPDX-License-Identifier: GPL-2.0-or-later
"""Every test here runs inside a guest. suite.py boots them; a new test_*.py needs nothing more.

A test runs on the default machine of lab/machines.py, or once on each that its own or its file's
`pytest.mark.machines(NAME, ...)` names. The `machine` fixture says which one this is.
"""

import json
import os
import re
from pathlib import Path
from typing import Iterator

import pytest

pytest.register_assert_rewrite("lab")

from lab import hardware  # noqa: E402
from lab.machines import DEFAULT, MACHINES  # noqa: E402

_KERNEL_WARNED_OR_DIED = 1 << 9 | 1 << 7


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "machines(NAME, ...): the lab's machines to run on")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("machines")
    names = marker.args if marker else (DEFAULT,)
    assert set(names) <= set(MACHINES)
    metafunc.parametrize("machine", names, indirect=True)


def pytest_collection_finish(session: pytest.Session) -> None:
    """Tells suite.py which tests want which machine."""
    if plan := os.environ.get("LAB_PLAN"):
        tests: dict[str, list[str]] = {}
        for item in session.items:
            assert isinstance(item, pytest.Function)
            tests.setdefault(str(item.callspec.params["machine"]), []).append(
                f"{os.path.relpath(item.path)}::{item.name}")
        Path(plan).write_text(json.dumps(tests))


def pytest_runtest_setup() -> None:
    if not hardware.IN_GUEST:
        pytest.skip(os.environ.get("LAB_SKIP", "runs only in a guest: make check-lab"))


@pytest.fixture(autouse=True)
def machine(request: pytest.FixtureRequest) -> Iterator[str]:
    """Undoes what a test did to the hardware, and fails one that upsets the kernel."""
    if request.param != hardware.MACHINE:
        pytest.skip(f"this guest is no {request.param}")
    paranoid, faults, cpumasks = hardware.PARANOID.read_text(), _kernel_faults(), _cpumasks()
    hardware.reset()
    yield request.param
    hardware.reset()
    hardware.PARANOID.write_text(paranoid)
    for cpu in hardware.CPUS[1:]:
        hardware.set_online(cpu, True)
    # A driver whose CPU went offline stays with the one that it moved to, until that goes too.
    for cpu in {cpu for _, cpu in _cpumasks() - cpumasks}:
        hardware.set_online(cpu, False)
        hardware.set_online(cpu, True)
    assert _kernel_faults() == faults, os.popen("dmesg").read()[-5000:]


def _cpumasks() -> set[tuple[str, int]]:
    return {(file.parent.name, cpu) for file in hardware.PMUS.glob("*/cpumask")
            for cpu in _cpu_list(file.read_text())}


def _cpu_list(text: str) -> list[int]:
    return [cpu for first, last in re.findall(r"(\d+)(?:-(\d+))?", text)
            for cpu in range(int(first), int(last or first) + 1)]


def _kernel_faults() -> list[str]:
    """Moving the clock can upset the scheduler's timers, which says nothing of a PMU's driver."""
    if not int(Path("/proc/sys/kernel/tainted").read_text()) & _KERNEL_WARNED_OR_DIED:
        return []
    return [line for line in re.findall(r"(?:WARNING|BUG|Oops):.*", os.popen("dmesg").read())
            if not re.search(" at kernel/(time|sched)/", line)]
