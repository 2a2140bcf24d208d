# SPDX-License-Identifier: GPL-2.0-or-later
"""Each command's --help explains the options that the manual gives it."""

import re

import pytest

from harness.programs import BUILD, ROOT, run

pytestmark = pytest.mark.once


def test_each_command_explains_the_options_of_its_synopsis():
    manual = (ROOT / "man/pcp-perfevent.1").read_text()
    synopsis = re.sub(r"\\f[BIP]|\\", "", manual.split(".SH SYNOPSIS")[1].split(".fi")[0])
    documented = {entry.split()[0]: entry for entry in synopsis.split("pcp perfevent ")[1:]}
    overview = run([BUILD / "pcp-perfevent", "--help"]).stdout
    assert set(re.findall(r"^  (\w+)  +\w", overview, re.MULTILINE)) == set(documented)
    for command, entry in documented.items():
        usage = run([BUILD / "pcp-perfevent", command, "--help"]).stdout
        explained = re.findall(r"^  (-[-\w]+)(?: [A-Z]+)?  +\w", usage, re.MULTILINE)
        options = {*re.findall(r"--[-\w]+", entry),
                   *(f"-{letter}" for letters in re.findall(r"[ \[]-(\w+)", entry)
                     for letter in letters)}
        assert set(explained) - {"--help", "-z", "-Z"} == options - {"-z", "-Z"}, command
        assert len(explained) == len(set(explained)), command
