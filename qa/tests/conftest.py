# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for every test."""

import os
import signal
from contextlib import ExitStack
from typing import Any, Callable, Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness import cgroups  # noqa: E402
from harness.stack import Stack  # noqa: E402

# The agent and the tools run as other users, and must be able to read what the tests write.
os.umask(0o022)
# A shell starts a background job with SIGINT ignored, which the tests' programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Workers get tests in batches that shrink towards the end, so the slowest go there."""
    items.sort(key=lambda item: item.path.parent.name == "packaging")


@pytest.fixture
def new_stack() -> Iterator[Callable[..., Stack]]:
    """Makes a Stack that is not yet started, and closes it after the test."""
    if os.geteuid() != 0:
        pytest.skip("counting on every CPU needs root")
    with ExitStack() as cleanup:
        def make(*arguments: Any, **options: Any) -> Stack:
            stack = Stack(*arguments, **options)
            cleanup.callback(stack.close)
            return stack
        yield make


@pytest.fixture
def start(new_stack: Callable[..., Stack]) -> Callable[..., Stack]:
    """Starts a Stack, given Stack's arguments."""
    return lambda *arguments, **options: new_stack(*arguments, **options).start()


@pytest.fixture
def tree() -> Iterator[cgroups.CgroupTree]:
    """A cgroup to make others in, removed after the test."""
    if not (mount := cgroups.usable_mount()):
        pytest.skip("needs a writable cgroup v2 hierarchy that has the perf_event controller")
    made = cgroups.CgroupTree(mount)
    yield made
    made.remove()


@pytest.fixture(params=["bpf", "events"])
def method(request: pytest.FixtureRequest, tree: cgroups.CgroupTree) -> str:
    """Each way of counting cgroups in turn, which the tree's configs then ask for."""
    if request.param == "bpf" and (reason := cgroups.why_no_bpf()):
        pytest.skip(reason)
    tree.method = request.param
    return tree.method
