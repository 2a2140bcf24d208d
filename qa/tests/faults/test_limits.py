# SPDX-License-Identifier: GPL-2.0-or-later
"""Files past a limit are refused with their name and the cause, within 1 GB of address space."""

import itertools
import random

import pytest

# A sanitizer needs terabytes of address space.
pytestmark = pytest.mark.once

# Only work that grows with the square of the input can reach that much CPU time.
LIMITED = ["prlimit", f"--as={10**9}", "--cpu=30"]
DYNAMIC = "[dynamic]\n"
VARIANT = "[outputs]\nsum = count\n[variant any]\n"
VCPUS = "domain:3 vcpu:0-63 lpar:0-63"


def filled(head, line, size=16 << 20):
    """The head, then the line with {n} counting up, as often as fits."""
    def make():
        lines, left = [head], size - len(head)
        for n in itertools.count():
            lines.append(line.replace("{n}", str(n)) + "\n")
            if (left := left - len(lines[-1])) < 0:
                return "".join(lines[:-1])
    return make


def assert_refused(output, file, cause):
    errors = [line for line in output.splitlines() if line.startswith(f"error: {file}:")]
    assert any(cause in error for error in errors), errors[:3]
    assert len(errors) <= 1000


CONFIGS = {
    "range": (DYNAMIC + "hv_24x7.PM_PAU_CYC chip:0-4000000000", "more than 4096 events"),
    "cpu range": (DYNAMIC + "cycles 16-18446744073709551615", "CPU"),
    "long line": (lambda: DYNAMIC + "x" * (8 << 20), "longer than 65536 bytes"),
    "large file": (lambda: "#" * (17 << 20), "larger than 16 MiB"),
    "binary": (lambda: random.Random(1).randbytes(1 << 20), "binary data"),
    "utf-16": ((DYNAMIC + "cycles\n").encode("utf-16"), "UTF-16"),
    "utf-16 unmarked": ((DYNAMIC + "cycles\n").encode("utf-16-be"), "UTF-16"),
    "many lines": (lambda: DYNAMIC + "x\n" * 8_000_000, "more than 65536 lines"),
    "bad lines": (filled(DYNAMIC, "nonesuch{n}" + "x" * 200), "unknown event"),
    "long lists": (filled(DYNAMIC, "{r{n}" + ",r1" * 20000 + "}"), "MiB of memory"),
    "large group": (DYNAMIC + "{" + ",".join(f"r{n}" for n in range(9000)) + "}", "the group has"),
    "braces": (DYNAMIC + "{" * 30000 + "cycles" + "}" * 30000, "cannot be nested"),
    "long name": (DYNAMIC + "a" + ".a" * 30000, "longer than 1024 bytes"),
    "long modifiers": (DYNAMIC + "{cs" + ",cs" * 4000 + "}:" + "u" * 50000, "modifiers"),
    "terms": (DYNAMIC + "cpu/" + "a," * 100 + "/", "more than 64 terms"),
    "refused expansions": (filled(DYNAMIC, "hv_24x7/VCPU_INST,name=a..{n}/ " + VCPUS, 1 << 20),
                           "its events take more than"),
    "bundles": ("[bundles]\n" + "upi " * 16000, "more than 256 bundles"),
}


@pytest.mark.parametrize("content, cause", CONFIGS.values(), ids=CONFIGS)
def test_a_config_past_a_limit_is_refused(dry_run, tmp_path, content, cause):
    assert_refused(dry_run(content, wrapper=LIMITED), tmp_path / "perfevent.conf", cause)


BUNDLES = {
    "long sums": (filled(VARIANT, "sum = r{n}" + " + cs" * 12000), "MiB of memory"),
    "long template": (VARIANT + "sum = cs\ninstance = " + "{cpu}" * 9000, "longer than 200 bytes"),
    "near misses": (filled(
        "[outputs]\n" + "".join(f"{'k' * 85}{n}xxxx = count\n" for n in range(250)),
        "[variant v{n}]\n" + "".join(f"{'k' * 90}{n} = cs\n" for n in range(250)), 1 << 20),
        "is not an output"),
}


@pytest.mark.parametrize("content, cause", BUNDLES.values(), ids=BUNDLES)
def test_a_bundle_past_a_limit_is_refused(dry_run, tmp_path, content, cause):
    output = dry_run("[bundles]\nown\n", bundle=content, wrapper=LIMITED)
    assert_refused(output, tmp_path / "bundles/own.conf", cause)
