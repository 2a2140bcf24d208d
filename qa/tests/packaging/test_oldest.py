# SPDX-License-Identifier: GPL-2.0-or-later
"""Nothing needs more than RHEL 8 has: gcc 8, glibc 2.28, Linux 4.18's headers and PCP 5.3."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from harness.programs import ROOT, run

pytestmark = [
    pytest.mark.once,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the old compiler is for x86-64"),
    pytest.mark.skipif(not shutil.which("micromamba"), reason="fetching it needs micromamba")]

TOOLCHAIN = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"),
                 "perfevent-distros/oldest")
BUILD_SECONDS = 600


def test_it_compiles_and_links_without_a_warning(tmp_path):
    fetched = run([ROOT / "qa/distros/oldest-toolchain", TOOLCHAIN], check=False,
                  timeout=BUILD_SECONDS)
    if fetched.returncode != 0:
        pytest.skip(f"the old toolchain cannot be had: {fetched.stderr[-300:]}")

    # It must notice what is too new.
    for header, name in [("string.h", "strerrorname_np"), ("asm/unistd.h", "__NR_memfd_secret"),
                         ("pcp/pmapi.h", "PM_LOG_VERS03")]:
        refused = run([TOOLCHAIN / "cc", "-D_GNU_SOURCE", "-fsyntax-only", "-xc", "-"], check=False,
                      input=f"#include <{header}>\nint size = sizeof({name});\n")
        assert "undeclared" in refused.stderr, name

    # RHEL 8 has no libbpf 1.0, so this is also the build without BPF.
    run(["make", "-s", "-C", ROOT, f"B={tmp_path}", f"CC={TOOLCHAIN}/cc", "CFLAGS=-O0", "WERROR=1",
         "BPF="], env={"PATH": os.environ["PATH"]}, timeout=BUILD_SECONDS)
