# SPDX-License-Identifier: GPL-2.0-or-later
"""make install, dist, deb and rpm: each result must serve metrics with the checkout gone."""

from pathlib import Path

import pytest

from harness.programs import PCP, ROOT
from harness.wait import wait_until

pytestmark = pytest.mark.once

PACKAGE = "pcp-pmda-perfevent-ng"
INSTALLED = PCP["PCP_PMDAS_DIR"] + "/perfevent-ng"
SWITCHES = "perfevent.bundle.os.total.context_switches"
FILES = "find /usr/local /etc/bash_completion.d /usr/lib/pcp/bin /var/lib/pcp/pmdas ! -type d"
LINKS = "find /etc/pcp /var/lib/pcp /usr/bin /usr/local/{bin,share} -lname '*perfevent-ng*'"


def assert_serves_without_checkout(box, directory):
    box.run('umount "$CHECKOUT"')
    box.run(f"cd {directory} && ./Install -Q")
    wait_until(lambda: float(box.values(SWITCHES)[0]) > 0, "a context switch")
    assert "context-switches" in box.output("pcp perfevent list context")
    box.assert_has_tables(directory)


def test_deb_installs_beside_pcp_and_its_removal_removes_the_agent(box, assert_user_finds_ours):
    box.run('cd "$CHECKOUT" && make deb && dpkg --no-triggers -i "$B"/*.deb')
    files = box.output(f"dpkg -L {PACKAGE}").split()
    assert {Path(file).name.removesuffix(".gz").removesuffix("ng") for file in files
            if file.endswith(".gz")} == {page.name for page in (ROOT / "man").iterdir()}
    assert {f"/usr/share/{PACKAGE}/grafana/perfevent-live.json",
            f"/usr/share/{PACKAGE}/grafana/perfevent-prometheus.json",
            f"/usr/share/{PACKAGE}/prometheus/perfevent-rules.yml", "/usr/bin/perfalloc",
            PCP["PCP_BINADM_DIR"] + "/pcp-perfevent"} <= set(files)
    assert "License: GPL-2.0-or-later" in box.output(f"cat /usr/share/doc/{PACKAGE}/copyright")
    assert "libinih" in box.output(f"dpkg-query -W -f '${{Depends}}' {PACKAGE}")
    assert_serves_without_checkout(box, INSTALLED)
    assert_user_finds_ours()

    box.run(f"dpkg --no-triggers -r {PACKAGE}")
    assert box.entry() == []
    assert box.output(LINKS) == ""


def test_the_tarball_builds_installs_and_uninstalls(box, assert_user_finds_ours):
    before = box.run(FILES, check=False).stdout
    box.run('cd "$CHECKOUT" && make dist && tar -xf "$B"/*.tar.gz -C /tmp && '
            f"cd /tmp/{PACKAGE}-* && make -j2 install CFLAGS=-O0 && rm -r \"$PWD\"")
    box.run('cp "$CHECKOUT/$B"/*.tar.gz /tmp')
    assert_serves_without_checkout(box, INSTALLED)
    assert_user_finds_ours()

    box.run(f"cd /tmp && tar -xf *.tar.gz && make -C {PACKAGE}-*/ uninstall")
    assert box.entry() == []
    assert {line for line in box.run(FILES, check=False).stdout.split()
            if not line.endswith("/perflock")} == set(before.split())


def test_a_private_prefix_and_destdir_confine_make_install(box, assert_user_finds_ours):
    before = box.pcp_files()
    box.run('cd "$CHECKOUT" && make install DESTDIR="/tmp/st age" && make install PREFIX=/run/own')
    assert box.pcp_files() == before
    assert box.output('readlink "/tmp/st age/usr/lib/pcp/bin/pcp-perfevent"') == (
        "/usr/local/lib/pcp/pmdas/perfevent-ng/pcp-perfevent\n")
    box.run('make -C "$CHECKOUT" uninstall DESTDIR="/tmp/st age"')
    assert box.output('find "/tmp/st age" ! -type d') == ""
    assert_serves_without_checkout(box, "/run/own/lib/pcp/pmdas/perfevent-ng")
    assert_user_finds_ours()


def test_rpm_builds_and_its_removal_removes_the_agent(box, assert_user_finds_ours):
    # Debian's rpm knows nothing of the packages that dpkg installed.
    box.run('mkdir /tmp/build && cp -r "$CHECKOUT/$B/tables" /tmp/build', check=False)
    box.run('cd "$CHECKOUT" && make -s rpm B=/tmp/build '
            'RPMFLAGS="--quiet --nodeps -D \'optflags -O0\'"')
    box.run("rm -f /tmp/build/rpm/RPMS/*/*-debug*.rpm")
    assert box.output("rpm -qp --qf '%{LICENSE}' /tmp/build/rpm/RPMS/*/*.rpm") == (
        "GPL-2.0-or-later AND GPL-2.0-only")
    # The link that version 1 left. Building its RPM too would take a minute.
    box.run("agent=$(rpm -qpl /tmp/build/rpm/RPMS/*/*.rpm | sed -n 's,/Remove$,,p') && "
            f'ln -s "$agent/derived/perfevent.conf" {PCP["PCP_VAR_DIR"]}/config/derived')
    box.run("rpm -i --nodeps /tmp/build/rpm/RPMS/*/*.rpm && rm -r /tmp/build")
    assert "/derived/" not in box.output(LINKS)
    assert_serves_without_checkout(box, INSTALLED)
    assert_user_finds_ours()
    box.run("semodule_unpackage /usr/share/selinux/packages/pcp_perfevent_ng.pp /tmp/policy.mod")

    box.write("/tmp/stock.spec", "Name: pcp-pmda-perfevent\nVersion: 1\nRelease: 1\nSummary: -\n"
                                 "License: -\n%description\n%files\n")
    box.run("rpmbuild -bb --quiet -D '_topdir /tmp/stock' /tmp/stock.spec && "
            "rpm -i --nodeps /tmp/stock/RPMS/*/*.rpm")
    assert "has stopped" in box.run("rpm -e pcp-pmda-perfevent").stderr

    box.run(f"rpm -e --nodeps {PACKAGE}")
    assert box.entry() == []
    assert box.output(LINKS) == ""
