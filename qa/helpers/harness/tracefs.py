# SPDX-License-Identifier: GPL-2.0-or-later
"""For agents that count the real kernel's tracepoints: Stack(config, wrapper=WITH_TRACEFS)."""

from pathlib import Path

import pytest

needs_tracefs = pytest.mark.skipif("tracefs" not in Path("/proc/filesystems").read_text(),
                                   reason="this kernel has no tracefs")

WITH_TRACEFS = ["unshare", "--mount", "sh", "-c",
                'mountpoint -q "$0" || mount -t tracefs tracefs "$0"; exec "$@"',
                "/sys/kernel/tracing"]
