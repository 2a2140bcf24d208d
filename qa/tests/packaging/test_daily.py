# SPDX-License-Identifier: GPL-2.0-or-later
"""pmlogger_daily merges the day on which Install replaced the stock agent."""

import pytest

from harness.programs import PCP

pytestmark = pytest.mark.once

SWITCHES = "perfevent.hwcounters.perf__context_switches.value"
ARCHIVES = PCP["PCP_ARCHIVE_DIR"] + "/site"


def test_pmlogger_daily_merges_archives_from_before_and_after_install(box):
    box.install_stock("[perf]\nperf::cpu-clock\nperf::context-switches 0\n")
    box.write("/tmp/logger.conf", "log mandatory on 50 msec { perfevent }\n")
    box.write("/tmp/control", f"$version=1.1\nLOCALHOSTNAME n n {ARCHIVES} -c /tmp/logger.conf\n")
    day = box.output("date -d yesterday +%Y%m%d").strip()
    record = f"mkdir -p {ARCHIVES}; cd {ARCHIVES}; pmlogger -c /tmp/logger.conf -s 3 -l /tmp/log"

    # A newly installed pcp package asks for one extra pass of pmlogrewrite.
    box.run(f"rm -f {PCP['PCP_LOG_DIR']}/pmlogger/.NeedRewrite; {record} {day}.09.00")
    assert "pmlogger_daily will merge" in box.output('"$CHECKOUT/Install" -Q')
    box.run(f"{record} {day}.10.00")
    values = f"pmdumplog $archive {SWITCHES} | grep -o 'inst .*'"
    history = box.output(f"for archive in {ARCHIVES}/*.meta; do {values}; done")
    assert len(history.splitlines()) == 6

    # It merges, and then fails for want of a running pmlogger to signal.
    box.run(f"chown -R pcp: {ARCHIVES}; "
            "runuser -u pcp -- pmlogger_daily -f -z -x never -c /tmp/control -l /tmp/log.daily",
            check=False)
    log = box.output("cat /tmp/log.daily")
    assert box.output(f"cd {ARCHIVES}; ls *.meta") == f"{day}.meta\n", log
    assert box.output(f"archive={ARCHIVES}/{day}; {values}") == history


@pytest.mark.parametrize("other", ["config", "host"])
def test_no_rules_are_installed_that_might_meet_an_archive_of_another(box, other):
    if other == "config":
        box.install_stock("[perf]\nperf::context-switches 0\nperf::cpu-clock\n")
        box.write("/tmp/logger.conf", "log mandatory on 50 msec { perfevent }\n")
        box.run(f"mkdir -p {ARCHIVES}; pmlogger -c /tmp/logger.conf -s 2 -l /tmp/log {ARCHIVES}/a")
    else:
        box.write(PCP["PCP_PMLOGGERCONTROL_PATH"] + ".d/fleet",
                  "$version=1.1\nnode1.invalid n n PCP_ARCHIVE_DIR/node1 -c config.node1\n")
    box.install_stock("[perf]\nperf::cpu-clock\nperf::context-switches 0\n")
    assert "no rules for the stock agent's archives" in box.output('"$CHECKOUT/Install" -Q')
    box.run(f"test ! -e {PCP['PCP_VAR_DIR']}/config/pmlogrewrite/perfevent_migrate.conf")
