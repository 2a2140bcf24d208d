# SPDX-License-Identifier: GPL-2.0-or-later
"""Short jobs, each in a cgroup of its own, that make a known number of calls: see jobs.c."""

import os
from functools import cache
from pathlib import Path

from harness.programs import BUILD, run


@cache
def jobs_program() -> Path:
    """Built once and kept, since a guest would take many seconds to compile it."""
    source, program = Path(__file__).with_suffix(".c"), BUILD / "qa/helpers/harness/jobs"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(parents=True, exist_ok=True)
        # Tests run side by side.
        own = program.with_suffix(f".{os.getpid()}")
        run(["cc", "-D_GNU_SOURCE", "-O2", "-o", own, source])
        own.replace(program)
    return program
