# SPDX-License-Identifier: GPL-2.0-or-later
import os
import re
from contextlib import closing
from typing import Callable, Iterator

import pytest

from deploy.sandbox import Sandbox
from harness.programs import ROOT, run

USERS_PATH = "export PATH=/usr/local/bin:/usr/bin:/bin; "


@pytest.fixture
def box() -> Iterator[Sandbox]:
    """A sandbox whose pmcd is running, with no perfevent agent."""
    if os.geteuid() != 0:
        pytest.skip("namespaces and overlay mounts need root")
    with closing(Sandbox()) as sandbox:
        # At its usual level, xz takes most of the time of making a package.
        sandbox.env["DPKG_DEB_COMPRESSOR_LEVEL"] = "0"
        sandbox.start_pmcd()
        yield sandbox


@pytest.fixture
def assert_user_finds_ours(box: Sandbox) -> Callable[[], None]:
    """Checks perfalloc, and each page of ours that the sources name, on an ordinary PATH."""
    def check() -> None:
        named = run(["grep", "-rhoIE", r"[a-z-]*perf(event|alloc)[a-z.-]*\([1-8](ng)?\)",
                     "pmda", "config", "Install", "Remove"], cwd=ROOT).stdout.split()
        pages = {re.sub(r"(.*)\((.*)\)", r"\2 \1", page) for page in named}
        assert "5 perfevent-bundles" in pages
        pages |= {"5ng perfevent.conf", "1ng perfalloc", "1ng pmdaperfevent", "perfevent.conf"}
        for page in pages:
            source, = (ROOT / "man").glob(f"{page.split()[-1]}.[1-8]")
            opened = box.output(f'{USERS_PATH} zcat -f "$(man -w {page})"')
            assert opened == source.read_text(), page
        assert "named sets of counters" in box.output(f"{USERS_PATH} man perfevent-bundles")
        box.run(f'{USERS_PATH} cmp "$(command -v perfalloc)" '
                '/var/lib/pcp/config/perfevent-ng/agent/perfalloc && perfalloc true')
    return check
