# SPDX-License-Identifier: GPL-2.0-or-later
import os
from contextlib import closing
from typing import Iterator

import pytest

from deploy.sandbox import Sandbox


@pytest.fixture
def box() -> Iterator[Sandbox]:
    """A sandbox whose pmcd is running, with no perfevent agent."""
    if os.geteuid() != 0:
        pytest.skip("namespaces and overlay mounts need root")
    with closing(Sandbox()) as sandbox:
        sandbox.start_pmcd()
        yield sandbox
