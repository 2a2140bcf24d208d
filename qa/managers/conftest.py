# SPDX-License-Identifier: GPL-2.0-or-later
"""Each test begins at a snapshot of the running guest, so it needs no boot and no other test."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.programs import ROOT, run
from managers import debs
from managers.node import CONFIG, NO_SHEDDING, Node

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "perfevent-managers"
DISK_SECONDS = 3600


@pytest.fixture
def suite() -> str:
    """A test asks for others by parametrizing this name."""
    return "trixie"


@pytest.fixture
def stopped(suite: str, tmp_path: Path) -> Iterator[Node]:
    if os.geteuid() != 0:
        pytest.skip("debootstrap and namespaces need root")
    run([ROOT / "qa/managers/make-disk", suite, CACHE / suite], timeout=DISK_SECONDS)
    node = Node(CACHE / suite, tmp_path)
    try:
        if "booted" not in node.snapshots():
            node.start()
            node.wait_for_boot()
            node.save("booted")
            node.stop()
        yield node
    finally:
        node.stop()


@pytest.fixture
def package(stopped: Node) -> bytes:
    return debs.of_checkout(stopped.files)


@pytest.fixture
def booted(stopped: Node) -> Node:
    """Debian's PCP is running, without any perfevent agent."""
    stopped.start("booted")
    return stopped


@pytest.fixture
def node(stopped: Node, request: pytest.FixtureRequest) -> Node:
    """After a fresh Install, which found pmlogger running and pmie disabled."""
    snapshot = f"installed-{debs.checkout_digest()}"
    if snapshot in stopped.snapshots():
        stopped.start(snapshot)
        return stopped
    for outdated in set(stopped.snapshots()) - {"booted"}:
        stopped.delete(outdated)
    package = request.getfixturevalue("package")
    stopped.start("booted")
    stopped.run("systemctl disable --now pmie")
    stopped.unpack(package)
    stopped.install()
    stopped.run(f"cat >>{CONFIG}; pcp perfevent reload", NO_SHEDDING.encode())
    stopped.save(snapshot)
    return stopped
