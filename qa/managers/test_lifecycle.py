# SPDX-License-Identifier: GPL-2.0-or-later
"""From Install to Remove under systemd: what is recorded, with no further command."""

import pytest

from managers import debs
from managers.node import AGENT, ARCHIVES, CONFIG, CPU_TIME
from releases.builds import RELEASES

STOCK = "/var/lib/pcp/pmdas/perfevent"
PMIE_CONFIG = "/var/lib/pcp/config/pmie/config.default"
JOURNAL = "/system.slice/systemd-journald.service"


def assert_recording(node):
    node.main_pid("pmlogger")
    node.main_pid("pmie")
    assert node.logged("perfevent.hwcounters.software.page_faults.value")["cpu0"] > 0
    assert "perfevent.status.event.code" in node.run(f"cat {PMIE_CONFIG}")


def may_pause(node):
    return node.attempt("runuser -u alice -- perfalloc true").returncode == 0


def test_install_leaves_pmlogger_recording_and_pmie_running(node):
    said = node.run("cat install.log")
    assert f"\nLogged: in {ARCHIVES}/" in said
    assert "Starting pmie" in said and "lacks" not in said
    assert node.run("systemctl is-enabled pmie") == "enabled\n"
    assert_recording(node)
    # Until the fixture lifted the limit, emulation could make the agent shed the cgroups' events.
    node.wait_for_sample()
    assert JOURNAL in node.logged(CPU_TIME)
    assert not may_pause(node)
    assert "Seccomp:\t2" in node.run("cat /proc/$(pgrep -x pmdaperfevent)/status")
    status = node.status()
    assert (status["errors"], status["warnings"], status["cgroups"]["method"]) == (0, 0, "bpf")


def test_install_starts_a_pcp_that_has_only_been_unpacked(package, booted):
    """As `make run` leaves it."""
    booted.run("systemctl stop pmlogger pmie pmcd")
    booted.unpack(package)
    assert f"\nLogged: in {ARCHIVES}/" in booted.install()
    assert_recording(booted)


def test_a_reload_gets_its_new_metrics_logged(node):
    logger = node.main_pid("pmlogger")
    node.run(f"cat >>{CONFIG}; pcp perfevent reload",
             b"[metrics]\nrate = page\\-faults / duration_time\n")
    [archive] = node.status()["logged"]["archives"]
    node.wait_for(f"pmlogdump {archive} perfevent.metric.total.rate | grep 'value [0-9]'")
    assert node.main_pid("pmlogger") == logger


def test_status_says_when_nothing_logs_the_agent(node):
    node.run("systemctl stop pmlogger")
    assert "\nLogged:      no, as no pmlogger is connected; " in node.run("pcp perfevent status")


def test_recording_goes_on_after_a_reboot(node):
    node.reboot()
    node.wait_for_sample()
    assert_recording(node)
    assert node.logged(CPU_TIME)[JOURNAL] > 0


def test_a_services_history_survives_the_nightly_rotation(node):
    cgroup = node.start_service("backup")
    truth = node.truth(cgroup)
    node.wait_for_sample()
    node.run("systemctl stop backup")
    today = node.run("date +%Y%m%d").strip()
    node.run("date -s 'tomorrow 00:09:55'")
    # The day's archives have become one, and pmlogger has begun another.
    node.wait_for(f"ls {ARCHIVES}/{today}.meta* {ARCHIVES}/$(date +%Y%m%d).*.meta")
    node.wait_for("! systemctl is-active pmlogger_daily | grep activ[ea] | grep -v inactive")
    node.wait_for_sample()
    assert_recording(node)
    last = node.run(f"pmlogdump {ARCHIVES}/{today} {CPU_TIME} | grep -F {cgroup} | tail -n 1")
    assert float(last.split()[-1]) == pytest.approx(truth.nanoseconds, rel=0.05)


def test_remove_leaves_pmlogger_running_and_pmie_as_it_was(node):
    node.run(f"{AGENT}/Remove")
    node.main_pid("pmlogger")
    assert node.run("systemctl show -p UnitFileState -p ActiveState pmie | sort") == (
        "ActiveState=inactive\nUnitFileState=disabled\n")
    # pmieconf turns the rules whose files are gone into comments.
    node.run("systemctl start pmie")
    assert "perfevent" not in node.run(f"grep -v ^// {PMIE_CONFIG}")


def test_a_takeover_keeps_stocks_config_and_says_what_it_lacks(package, booted):
    config = "[dynamic]\nsoftware.page-faults\nsoftware.page-fualts\n"
    booted.write(f"{STOCK}/perfevent.conf", config)
    booted.run(f"cd {STOCK}; ./Install </dev/null")
    booted.unpack(package)
    said = booted.install()
    assert "lacks what the default would count here: cgroups, the bundle os." in said
    assert booted.run(f"cat {STOCK}/perfevent.conf") == config
    assert_recording(booted)
    assert may_pause(booted)
    booted.wait_for("journalctl -t pcp-pmie | grep 'Errors in the perfevent configuration'")

    # The advice, as Install gives it.
    booted.run(f"sed -n '/^.cgroups/,$p' {AGENT}/perfevent.conf >>{STOCK}/perfevent.conf; "
               "pcp perfevent reload")
    assert booted.status()["cgroups"]["method"] == "bpf"
    [archive] = booted.status()["logged"]["archives"]
    booted.wait_for(f"pmlogdump {archive} {CPU_TIME} | grep -F {JOURNAL}")


def test_an_upgrade_keeps_the_config_and_the_archives_merge(package, stopped):
    release = debs.of_release(stopped.files, RELEASES[-1])
    node = stopped
    node.start("booted")
    node.unpack(release)
    node.install()
    node.run("systemctl restart pmlogger")
    node.wait_for(f"pminfo -a {ARCHIVES} perfevent.active")
    config = node.run(f"cat {CONFIG}")
    assert may_pause(node)

    node.unpack(package)
    assert not may_pause(node)
    assert "lacks what the default would count here: cgroups." in node.install()
    assert node.run(f"cat {CONFIG}") == config
    assert_recording(node)
    assert not may_pause(node)
    # The release's pmlogconf turned this group off, for want of cgroups.
    node.run("grep '^#+ perfevent/cgroups:y' /var/lib/pcp/config/pmlogger/config.default")
    node.run(f"pmlogextract $(ls {ARCHIVES}/*.meta) merged; pminfo -a merged perfevent.active")
