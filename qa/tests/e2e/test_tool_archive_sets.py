# SPDX-License-Identifier: GPL-2.0-or-later
"""The tools on several of pmlogger's archives at once."""

import pytest

from harness.logger import Logger

CONFIG = "[dynamic]\ncs\n[cgroups]\nmatch = /\nevents = cs {}\n"


@pytest.mark.usefixtures("tree")
def test_top_knows_the_names_of_every_archive(start, tmp_path):
    # libpcp leaks its name table when it goes from one archive to the next.
    (leaks := tmp_path / "leaks").write_text("leak:__pmFixPMNSHashTab\n")
    stack = start(CONFIG.format(""))
    archives = []
    for name, event in ("a", ""), ("b", "cpu-clock"), ("c", "page-faults"):
        stack.reload(CONFIG.format(event))
        logger = Logger(stack, ["perfevent.cgroup"], name=name)
        logger.wait_for("perfevent.cgroup.cs.value")
        logger.stop()
        archives.append(logger.archive)
    env = stack.env | {"LSAN_OPTIONS": f"suppressions={leaks}:print_suppressions=0"}
    for source in archives[0].parent, ",".join(map(str, archives)):
        for words in ["page_faults"], ["cpu_clock", "-S", "0"]:
            report = stack.run("pcp-perfevent", "top", "-a", source, *words, env=env).stdout
            assert f"1 cgroup by {words[0]}" in report and "  -  " not in report
