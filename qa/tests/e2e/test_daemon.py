# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon's options and privileges."""

import os
import pwd
import shutil

import pytest

from harness import metrics
from harness.host import CPU_NAMES, PARANOID, process_status
from harness.metrics import STATUS, event_instances
from harness.programs import BUILD, PCP, run
from harness.stack import free_port

CONFIG = "[dynamic]\nsoftware.cpu-clock\n"
COUNTING = {"software.cpu_clock": CPU_NAMES}
CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 1 << 21, 1 << 38, 1 << 39


@pytest.mark.parametrize("family, option", [("unix", "-u"), ("inet", "-i"), ("ipv6", "-6")])
def test_pmcd_can_reach_the_agent_over_a_socket(new_stack, family, option):
    stack = new_stack(CONFIG, isolated=True)
    address = stack.root / "run/agent.socket" if family == "unix" else free_port()
    stack.ipc, stack.options = f"socket {family} {address}", [option, address]
    assert event_instances(stack.start().client) == COUNTING


def test_another_config_can_be_named(new_stack):
    stack = new_stack("[dynamic]\nsoftware.page-faults\n")
    other = stack.root / "another name.conf"
    other.write_text(CONFIG)
    stack.options = ["-p", "-c", other, "-D", "appl0"]
    assert event_instances(stack.start().client) == COUNTING
    assert stack.client.value(f"{STATUS}.config.file") == str(other)


@pytest.mark.parametrize("options", [["-Z"], ["-c"], ["-d", "x"], ["-p", "-u", "socket"]])
def test_a_wrong_option_gets_the_usage(options, tmp_path):
    done = run([BUILD / "pmdaperfevent", *options], check=False, cwd=tmp_path)
    assert done.returncode != 0 and "Usage" in done.stderr


@pytest.mark.parametrize("user, options", [(PCP["PCP_USER"], []), ("nobody", ["-U", "nobody"])])
def test_the_agent_keeps_only_what_it_needs_and_can_open_more_events(start, user, options):
    stack = start(CONFIG, options=options)
    status, account = process_status(stack.agent_pid), pwd.getpwnam(user)
    assert status["Uid"] == [str(account.pw_uid)] * 4
    assert status["Gid"] == [str(account.pw_gid)] * 4
    assert "0" not in status["Groups"]
    for_bpf = CAP_BPF if "libbpf" in run(["ldd", BUILD / "pmdaperfevent"]).stdout else 0
    needed = CAP_SYS_ADMIN if PARANOID >= 3 else CAP_PERFMON | for_bpf
    assert int(status["CapEff"][0], 16) == int(status["CapPrm"][0], 16) == needed

    stack.reload(CONFIG + "software.page-faults\n")
    assert event_instances(stack.client) == COUNTING | {"software.page_faults": CPU_NAMES}


@pytest.mark.skipif(PARANOID < 1, reason="perf_event_paranoid lets everyone count here")
def test_without_privilege_the_error_and_its_cure_are_given(new_stack):
    account = pwd.getpwnam(PCP["PCP_USER"])
    stack = new_stack(CONFIG, wrapper=["setpriv", "--reuid", account.pw_uid,
                                       "--regid", account.pw_gid, "--clear-groups"])
    stack.program = shutil.copy(BUILD / "pmdaperfevent", stack.root)
    stack.start()
    assert metrics.states(stack.client) == {"software.cpu_clock": "refused"}
    problem = metrics.problems_by_line(stack.client)[2]
    assert "EACCES" in problem and "perf_event_paranoid" in problem
    assert os.stat(f"/proc/{stack.agent_pid}").st_uid == account.pw_uid
