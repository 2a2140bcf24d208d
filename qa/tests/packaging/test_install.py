# SPDX-License-Identifier: GPL-2.0-or-later
"""Install and Remove, from a checkout, on the distribution's PCP."""

import re

import pytest

from deploy.sandbox import PMCD_CONF, STOCK_CONFIG, STOCK_DIR
from harness.programs import PCP, VIEWS
from harness.wait import wait_until

pytestmark = pytest.mark.once

INSTALL = '"$CHECKOUT/Install"'
REMOVE = '"$CHECKOUT/Remove"'
COPY = PCP["PCP_PMDAS_DIR"] + "/perfevent-local"
OWN_CONFIG = PCP["PCP_SYSCONF_DIR"] + "/perfevent/perfevent-ng.conf"
SITE_CONFIG = "[perf]\nperf::cpu-clock\nperf::context-switches 0\n"
CLOCK = "perfevent.hwcounters.perf__cpu_clock.value"
CONFIG_FILE = "perfevent.status.config.file"
LOCAL_FILES = "find /usr/local/bin /usr/local/share/man | sort"


def assert_stock_answers(box):
    wait_until(lambda: box.values(CLOCK), "the stock agent's values")
    assert box.values(CONFIG_FILE) == []


def test_takes_over_from_stock_and_puts_it_back_exactly(box):
    box.install_stock(SITE_CONFIG + "perf::no-such-event\n")
    box.run(f"sed -i -e '/^perfevent/s,$, -U root -l /tmp/site.log,' "
            f"-e '/^perfevent/i # the site comment' {PMCD_CONF}")
    before = box.pcp_files()

    said = box.output('cd "$CHECKOUT" && echo pipe | ./Install')
    assert re.search(r"The agent serves \d\d+ metrics", said)
    assert f"{STOCK_CONFIG}:4:" in said
    assert f"The configuration file is {STOCK_CONFIG}" in said
    assert re.search(r"lacks what the default would count here: .*the bundle os\b", said)
    assert "Logged: no, as no pmlogger is connected" in said
    entry = ["perfevent", "127", "pipe", "binary", f"{COPY}/pmdaperfevent",
             "-d", "127", "-U", "root", "-l", "/tmp/site.log"]
    assert box.entry() == entry
    box.assert_has_tables(COPY)
    assert box.values(CONFIG_FILE) == [STOCK_CONFIG]
    assert int(box.values(CLOCK)[0]) > 0
    assert [line.split()[1] for line in before - box.pcp_files() if "/pmns/" not in line] == [
        PMCD_CONF]

    box.run(f"{STOCK_DIR}/perfalloc >/dev/null 2>&1 & "
            "until pmprobe -v perfevent.active | grep -q ' 1 0$'; do sleep 0.1; done; kill $!")

    assert "any user may pause" in said
    box.run(INSTALL)
    assert box.entry() == entry
    assert box.may_pause("nobody")
    assert "Check perfevent metrics have gone away ... OK" in box.output(REMOVE)
    assert box.pcp_files() == before
    assert_stock_answers(box)

    box.run(REMOVE)
    assert box.pcp_files() == before


def test_without_stock_it_starts_with_the_default_config_and_keeps_edits(
        box, assert_user_finds_ours):
    before, local = box.pcp_files(), box.output(LOCAL_FILES)
    said = box.output(f"{INSTALL} <&-")
    assert "lacks" not in said and "?" not in said
    assert_user_finds_ours()
    assert box.values(CONFIG_FILE) == [OWN_CONFIG]
    assert box.values("perfevent.status.config.errors") == ["0"]
    assert box.output(f"stat -c %U {PCP['PCP_VAR_DIR']}/config/pmda/perfevent.ids") == "pcp\n"
    assert box.output(f"cat {PCP['PCP_SYSCONF_DIR']}/pmrep/perfevent.conf") == VIEWS.read_text()
    assert "switches" in box.output("pmrep -s 2 -t 0.05 :perfevent")
    assert "migr" in box.output("pcp dstat --perfevent-os 1 0")
    places = {"htop": PCP["PCP_SYSCONF_DIR"], "pmchart": PCP["PCP_VAR_DIR"] + "/config"}
    for tool, place in places.items():
        box.run(f'cd "$CHECKOUT/config" && find {tool} -type f | xargs -I@ cmp @ {place}/@')
    assert not [line for line in box.pcp_files() - before if "/derived/" in line]

    box.run("pmlogconf -c /tmp/logger.conf && pmieconf -cF -f /tmp/pmie.conf")
    assert "\tperfevent.bundle\n" in box.output("cat /tmp/logger.conf")
    assert "perfevent.status.event.code" in box.output("cat /tmp/pmie.conf")

    box.write(OWN_CONFIG, SITE_CONFIG)
    box.run("pcp perfevent reload")
    wait_until(lambda: box.values(CLOCK), "the edited config")
    box.run(f"echo '# edited later' >>{PMCD_CONF}; {REMOVE}")
    assert box.entry() == []
    assert box.output(f"tail -1 {PMCD_CONF}") == "# edited later\n"
    assert box.output(f"cat {OWN_CONFIG}") == SITE_CONFIG
    assert {line.split()[1] for line in box.pcp_files() ^ before} == {PMCD_CONF, OWN_CONFIG}
    assert box.values("perfevent.version") == []
    assert box.output(LOCAL_FILES) == local


def test_it_reads_no_input_and_an_ordinary_user_goes_through_sudo(box):
    assert box.run(f"{INSTALL} >/dev/null; cat", text="socket\n").stdout == "socket\n"
    assert box.entry()[2] == "pipe"

    box.run("mkdir /tmp/bin && ln -s /bin/echo /tmp/bin/sudo")
    for script in "Install", "Remove":
        assert box.output("PATH=/tmp/bin:$PATH setpriv --reuid=nobody "
                          f"{COPY}/{script} -V") == f"./{script} -V\n"


def test_only_root_and_one_group_may_pause_until_the_site_says_otherwise(box):
    assert "Only root and the group perfalloc may pause" in box.output(INSTALL)
    assert not box.may_pause("nobody") and not box.may_pause(PCP["PCP_USER"])
    as_nobody = "setpriv --reuid=nobody --regid=nogroup"
    assert "ask root" in box.run(f"{as_nobody} --clear-groups {COPY}/perfalloc true",
                                 check=False).stderr
    assert box.output(f"{as_nobody} --groups=perfalloc {COPY}/perfalloc "
                      "pmprobe -v perfevent.status.paused").split()[-1] == "1"

    box.run(f"rm {STOCK_DIR}/perflock && {INSTALL}")
    assert not box.may_pause("nobody") and box.may_pause("nobody", "perfalloc")

    box.run(f"chgrp users {STOCK_DIR}/perflock && {INSTALL}")
    assert box.may_pause("nobody", "users") and not box.may_pause("nobody", "perfalloc")
    box.run(REMOVE)
    assert box.may_pause("nobody")


def test_other_metrics_and_archives_read_as_before(box):
    box.write("/tmp/logger.conf", "log mandatory on 50 msec { kernel.all.load }\n")
    box.run("pmlogger -c /tmp/logger.conf -s 2 -l /tmp/log /tmp/other")
    whole_listings = ["pminfo", "pminfo -a /tmp/other", "pminfo -d", "pminfo -f -a /tmp/other"]
    named = ["pminfo -df hinv.ncpu", "pmval -a /tmp/other kernel.all.load",
             "pmrep -a /tmp/other kernel.all.load", "pmlogsummary /tmp/other"]

    def complaints(command):
        done = box.run(command, check=False)
        return done.stderr, [line for line in done.stdout.splitlines() if ": pm" in line]

    def outputs():
        return [*map(complaints, whole_listings), *(box.output(f"{each} 2>&1") for each in named)]

    before = outputs()
    box.run(INSTALL)
    assert outputs() == before


def test_it_warns_of_the_stock_agents_remove_and_recovers_from_it(box):
    assert f"{STOCK_DIR}/Remove" in box.output(INSTALL)
    box.run(f"cd {STOCK_DIR} && ./Remove")
    assert box.entry() == []
    box.run(INSTALL)
    assert box.values(CONFIG_FILE) == [OWN_CONFIG]


def test_keeps_the_stock_agents_socket_and_later_edits_of_pmcd_conf(box):
    box.install_stock(SITE_CONFIG, answers="socket\nUnix\n/tmp/perfevent.socket\n")
    stock_entry = box.entry()
    box.run(INSTALL)
    assert box.entry() == [word.replace(STOCK_DIR, COPY) for word in stock_entry]
    assert box.values(CONFIG_FILE) == [STOCK_CONFIG]

    box.run(f"sed -i /^xfs/d {PMCD_CONF}; {REMOVE}")
    assert box.entry() == stock_entry
    assert "xfs" not in box.output(f"cat {PMCD_CONF}")


def test_a_failed_install_exits_non_zero_and_leaves_stock_running(box):
    box.install_stock(SITE_CONFIG)
    before = box.pcp_files()
    failed = box.run(f'cp /bin/false "$CHECKOUT/$B/pmdaperfevent"; {INSTALL}', check=False)
    assert failed.returncode == 1
    assert "the agent did not start" in failed.stderr
    assert_stock_answers(box)
    box.run(REMOVE)
    assert box.pcp_files() == before

    box.run(PCP["PCP_RC_DIR"] + "/pmcd stop")
    failed = box.run(INSTALL, check=False)
    assert failed.returncode == 1
    assert "pmcd is not running" in failed.stderr


def test_it_waits_for_an_agent_that_is_slow_to_start(box):
    slow = (f"exec strace -o /tmp/strace -P {OWN_CONFIG} -e trace=openat "
            '-e inject=openat:delay_enter=12s:when=1 /tmp/pmdaperfevent "$@"')
    said = box.output('cp -LR "$CHECKOUT/$B/pmdaperfevent" "$CHECKOUT/$B/bundles" /tmp; '
                      f"printf '%s\\n' '#!/bin/sh' '{slow}' >\"$CHECKOUT/$B/pmdaperfevent\"; "
                      + INSTALL)
    assert "DELAYED" in box.output("cat /tmp/strace")
    assert re.search(r"The agent serves \d\d+ metrics", said)


def test_an_interrupted_install_leaves_stock_running(box):
    box.install_stock(SITE_CONFIG)
    stock_entry = box.entry()
    box.run(f"setsid {INSTALL} >/tmp/install.out 2>&1 & "
            f"while grep -q {STOCK_DIR}/pmdaperfevent {PMCD_CONF}; do sleep 0.02; done; "
            "kill -- -$! || true; wait $! || true")
    # On a loaded machine the signal may come too late to stop it.
    box.run(REMOVE)
    assert box.entry() == stock_entry
    assert_stock_answers(box)
