# SPDX-License-Identifier: GPL-2.0-or-later
"""The policy module compiles, and links against small policies shaped like RHEL's."""

import re

import pytest

from harness.programs import ROOT, run

pytestmark = pytest.mark.once

BASE = """
{declarations}
sid kernel
{permissions}
sensitivity s0; dominance {{ s0 }} category c0; level s0:c0;
mlsconstrain process setcap (l1 eq l2);
type kernel_t; type cgroup_t; {pcp_types}
allow kernel_t self:process getcap;
role system_r; role system_r types kernel_t;
user system_u roles system_r level s0 range s0;
sid kernel system_u:system_r:kernel_t:s0
"""
OLD = {"process": "getcap setcap", "dir": "read", "file": "read", "capability2": "syslog",
       "netlink_kobject_uevent_socket": "create setopt bind read"}
NEW = OLD | {"dir": "read watch watch_reads", "file": "read watch watch_reads",
             "capability2": "perfmon bpf", "perf_event": "open cpu kernel tracepoint read write",
             "bpf": "map_create map_read map_write prog_load prog_run"}
PCP_TYPES = "type pcp_pmcd_t; type pcp_var_lib_t;"


def granted(directory, classes, pcp_types):
    """What the linked policy allows pmcd's domain, as 'target:class permission'."""
    (directory / "base.conf").write_text(BASE.format(
        declarations="\n".join(f"class {name}" for name in classes),
        permissions="\n".join(f"class {name} {{ {each} }}" for name, each in classes.items()),
        pcp_types=pcp_types))
    run(["make", "-s", "-C", ROOT, "selinux", f"B={directory}"])
    # As semodule does: each module becomes CIL, and those are compiled together.
    run(["sh", "-ec", """
        checkpolicy -M -C -o base.cil base.conf; /usr/libexec/selinux/hll/pp selinux/*.pp >ours.cil
        secilc -M true -o policy base.cil ours.cil
        checkpolicy -M -b -F -o policy.conf policy"""], cwd=directory)
    rules = re.findall(r"^allow pcp_pmcd_t (\S+) \{(.*)\}", (directory / "policy.conf").read_text(),
                       re.MULTILINE)
    return {f"{target} {permission}" for target, each in rules for permission in each.split()}


def test_it_grants_the_watches_and_the_socket(tmp_path):
    assert granted(tmp_path, NEW, PCP_TYPES) >= {
        "cgroup_t:dir watch", "pcp_var_lib_t:file watch_reads", "pcp_var_lib_t:dir watch_reads",
        "self:netlink_kobject_uevent_socket bind", "self:capability2 perfmon",
        "self:process setcap", "self:capability2 bpf", "self:bpf prog_load"}


def test_an_older_policy_takes_the_part_that_it_knows(tmp_path):
    assert "self:netlink_kobject_uevent_socket bind" in granted(tmp_path, OLD, PCP_TYPES)


def test_it_loads_without_pcps_policy(tmp_path):
    assert granted(tmp_path, NEW, "") == set()
