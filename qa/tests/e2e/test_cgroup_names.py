# SPDX-License-Identifier: GPL-2.0-or-later
"""The names of pods, containers, VMs, users and jobs; and top's rows for the host and the rest."""

import json
import os
import pwd
import subprocess
from contextlib import ExitStack

import pytest

from deploy.grafana import Scraped
from deploy.prometheus import Prometheus
from deploy.proxy import Proxy
from e2e import top
from harness import programs
from harness.cgroups import WITH_OWN_LOGS
from harness.job_report import runs_of
from harness.logger import Logger
from harness.wait import wait_until

NAME = "perfevent.status.cgroups.name"
UID, STATIC_UID, CONTAINER = "39556ef3-0a1b-4c2d-8e3f-0123456789ab", "c0ffee" * 5 + "00", "1d" * 32
POD = f"kubepods-pod{UID.replace('-', '_')}.slice"
SLUID = "sEKNKTV3WPV500"
NOBODY = pwd.getpwnam("nobody")
bpf_only = pytest.mark.parametrize("method", ["bpf"], indirect=True)


def with_own_logs(new_stack, config):
    stack = new_stack(config, wrapper=WITH_OWN_LOGS)
    for directory in "pods", "containers":
        (stack.root / "logs" / directory).mkdir(parents=True)
    return stack


def join(running, cgroup, title="sleep", **options):
    cgroup.mkdir(parents=True)
    process = subprocess.Popen([title, "600"], executable="sleep", **options)
    running.callback(programs.stop, process)
    (cgroup / "cgroup.procs").write_text(str(process.pid))


def shown(report):
    return {line.split(maxsplit=1)[1] for line in report.splitlines()[4:]}


def test_names_are_found_and_outlast_their_cgroups_in_an_archive(tree, method, new_stack):
    expected = {POD: "shop/web-0", f"{POD}/cri-containerd-{CONTAINER}.scope": "shop/web-0/nginx",
                f"pod{STATIC_UID}": "kube-system/etcd-n1",
                r"machine-qemu\x2d3\x2ddb\x2d1.scope": "vm db-1",
                f"user-{NOBODY.pw_uid}.slice": "user nobody"}
    tree.make(*expected, "cron.service", "user-4000123.slice")
    stack = with_own_logs(new_stack, tree.config("**", extra="exclude = /**/step_*/**")).start()
    logger = Logger(stack, ["perfevent.cgroup", "perfevent.status.cgroup"], version=3)
    logger.wait_for("perfevent.status.cgroup.named", 1)

    # The kubelet makes these after the cgroups.
    (stack.root / f"logs/pods/kube-system_etcd-n1_{STATIC_UID}").mkdir()
    (stack.root / f"logs/containers/web-0_shop_nginx-{CONTAINER}.log").symlink_to(
        f"/var/log/pods/shop_web-0_{UID}/nginx/0.log")
    with ExitStack() as running:
        for job, number in ("job_41", 41), (SLUID, 42):
            join(running, tree.root / job / "step_extern/user/task_0")
            join(running, tree.root / job / "step_batch/slurm", f"slurmstepd: [{number}.batch]")
            join(running, tree.root / job / "step_batch/user/task_0", user=NOBODY.pw_uid)
            expected[job] = f"job {number} nobody"
        wanted = {tree.instance(path): name for path, name in expected.items()}
        wait_until(lambda: stack.client.fetch(NAME) == wanted, "the names")
        names = {*expected.values(), "cron.service", "user-4000123.slice"}
        assert names <= shown(stack.run("pcp-perfevent", "top", "-h", stack.host, "-t", "0.05",
                                        "page_faults").stdout)
        job, = runs_of("-h", stack.host, "42")
        assert (job["cgroup"], job["name"]) == (tree.instance(SLUID), "job 42 nobody")
    logger.wait_for("perfevent.status.cgroup.named")
    logger.stop()
    stack.stop()

    assert names <= shown(top.top(logger.archive, "page_faults").stdout)
    assert tree.instance(POD) in shown(top.top(logger.archive, "-w", "page_faults").stdout)
    for word, path in {"42": SLUID, "41": "job_41", "shop/web-0": POD, "web-0": POD}.items():
        assert [(each["cgroup"], each["name"]) for each in runs_of("-a", logger.archive, word)] == [
            (tree.instance(path), expected[path])]


def with_docker(tree, new_stack, config):
    """It has a container named postgres."""
    tree.make(f"docker-{CONTAINER}.scope")
    stack = new_stack(config, root_agent=True)
    stack.env["PCP_DOCKER_DIR"] = str(stack.root / "docker")
    (directory := stack.root / "docker/containers" / CONTAINER).mkdir(parents=True)
    (directory / "config.v2.json").write_text(json.dumps(
        {"Name": "/postgres", "State": {"Pid": 1, "Running": True}}))
    return stack.start()


@bpf_only
def test_dockers_containers_get_the_names_that_pcp_has(tree, method, new_stack):
    tree.make(f"docker-{'2e' * 32}.scope")
    stack = with_docker(tree, new_stack, tree.config())
    # It is the same for an archive that lacks the agent's names.
    loggers = [Logger(stack, ["perfevent.cgroup", names], name=names.replace(".", "-"))
               for names in ("containers.name", "perfevent.status.cgroup")]
    container = tree.instance(f"docker-{CONTAINER}.scope")
    assert wait_until(lambda: stack.client.fetch(NAME), "a name") == {container: "postgres"}
    loggers[0].wait_for("containers.name")
    loggers[1].wait_for("perfevent.status.cgroup.named")
    for logger in loggers:
        logger.stop()
    live = stack.run("pcp-perfevent", "top", "-h", stack.host, "-t", "0.05", "page_faults")
    for report in live, *(top.top(logger.archive, "page_faults") for logger in loggers):
        assert shown(report.stdout) == {"postgres", "2e2e2e2e2e2e"}
    for source in ("-h", stack.host), ("-a", loggers[1].archive):
        assert [(each["cgroup"], each["name"]) for each in runs_of(*source, "postgres")] == [
            (container, "postgres")]


def brief_job(cgroup, user, *command):
    """As Slurm does, a process of root's joins a task's cgroup, and becomes the owner's there."""
    (task := cgroup / "step_0/user/task_0").mkdir(parents=True)

    def enter():
        (task / "cgroup.procs").write_text("0")
        os.setuid(user)

    subprocess.run(command, preexec_fn=enter, check=True)
    for directory in task, *task.parents[:3]:
        directory.rmdir()


@bpf_only
def test_a_job_that_nothing_saw_running_has_its_name(tree, method, start):
    stack = start(tree.config())
    with stack.agent_stopped():
        brief_job(tree.root / "job_1", NOBODY.pw_uid, "true")
        brief_job(tree.root / SLUID, NOBODY.pw_uid, "true")
        brief_job(tree.root / "job_2", 0, "setpriv", "--reuid", str(NOBODY.pw_uid), "true")
    names = {tree.instance("job_1"): "job 1 nobody", tree.instance("job_2"): "job 2",
             tree.instance(SLUID): f"job {SLUID} nobody"}
    wait_until(lambda: stack.client.fetch(NAME) == names, "the names")
    stack.restart_agent()
    assert stack.client.fetch(NAME) == names


@pytest.mark.once
@bpf_only
def test_the_dashboard_for_prometheus_shows_names_where_there_are_any(tree, method, new_stack):
    """Page faults stand in for cycles, which this machine may be unable to count."""
    tree.make("user-0.slice", SLUID)
    stack = with_docker(tree, new_stack, tree.config(events="software.page-faults"))
    prometheus = Prometheus(Proxy(stack), {"node": stack.host}, {},
                            {"ipc_cycles": "software_page_faults"})
    for title in "Cgroups: Top $top by cycles", "Cgroups: Cycles":
        wait_until(lambda: Scraped(prometheus, host="node").series(title).keys() == {
            "user root", "postgres", tree.instance(SLUID)}, title)
    assert prometheus.query(f'perfevent_status_cgroup_coverage{{job_id="{SLUID}"}}')


def hosts_sample(step, **more):
    counts = {"/a": 100, "/a/inner": 60, "/b": 30, "/": 200}
    return {"cgroup.ipc.cycles.value": {path: step * top.STEP * n for path, n in counts.items()},
            "cgroup.faults.value": {"/a/inner": step * top.STEP},
            "cgroup.ratio.ipc.ipc": dict.fromkeys(counts, 2),
            "bundle.ipc.total.cycles": step * top.STEP * 200, "ratio.ipc.total.ipc": 1.5,
            "hwcounters.faults.value": {"cpu0": step * top.STEP * 3, "cpu1": step * top.STEP * 4}
            } | more


def test_the_rest_is_the_host_less_the_outermost_cgroups(tmp_path):
    archive = top.write_archive(tmp_path / "a", hosts_sample(0), hosts_sample(1))
    report = top.top(archive, "-n", "1", "cycles", "ipc", "faults").stdout
    assert "1 of 4 cgroups" in report
    assert top.table(report)[1:] == [["70.00", "-", "6.00", "(rest)"],
                                     ["200", "1.50", "7.00", "(host)"]]


def test_the_root_alone_leaves_no_rest(tmp_path):
    archive = top.write_archive(tmp_path / "a", *(
        {"cgroup.ipc.cycles.value": {"/": step * top.STEP * 200},
         "bundle.ipc.total.cycles": step * top.STEP * 200} for step in range(2)))
    assert top.table(top.top(archive).stdout) == [["200", "/"], ["0", "(rest)"], ["200", "(host)"]]


IPC_HELP = """Instructions per cycle

Compiled for pcp perfevent summary, over the increases of counters:
value = (cgroup.ipc.instructions.value / cgroup.ipc.cycles.value)
checksum cgroup.ratio.ipc.ipc = 7"""


@pytest.mark.parametrize("of_host, more, ipc", [
    (295, {}, "0.50"),
    (262, {}, "-"),     # too little is left
    (295, {"cgroup.ipc.cycles.dutycycle": {"/b": 0.5}}, "-"),
    (295, {"status.event.checksum": {"cgroup.ratio.ipc.ipc": 8}}, "-")])
def test_the_rests_ratio_is_that_of_its_counts_if_those_are_exact(tmp_path, of_host, more, ipc):
    def sample(step):
        values = hosts_sample(step, **more)
        return values | {"bundle.ipc.total.instructions": step * top.STEP * of_host,
                         "cgroup.ipc.instructions.value": {
                             path: 2 * n for path, n in values["cgroup.ipc.cycles.value"].items()}}

    archive = top.write_archive(tmp_path / "a", sample(0), sample(1),
                                helps={"cgroup.ratio.ipc.ipc": IPC_HELP})
    assert top.table(top.top(archive, "ipc").stdout)[-2:] == [[ipc, "(rest)"], ["1.50", "(host)"]]


@bpf_only
def test_the_rest_has_the_users_formulas_too(tree, method, start):
    tree.make("quiet")
    stack = start(tree.config(extra="metrics = mix\n[metrics]\nmix = 50 * cs / (cs + faults)"))
    rows = top.rows(stack.run("pcp-perfevent", "top", "-h", stack.host, "-t", "0.1", "page_faults",
                              "mix").stdout)
    assert top.number(rows["(rest)"][1]) == pytest.approx(top.number(rows["(host)"][1]), rel=0.05)


def test_the_rest_is_unknown_if_a_cgroup_is_partial(tmp_path):
    archive = top.write_archive(tmp_path / "a", *(
        hosts_sample(step, **{"status.cgroup.coverage": {"/b": 1 - step / 2}})
        for step in range(2)))
    assert top.table(top.top(archive, "cycles").stdout)[-2:] == [["-", "(rest)"], ["200", "(host)"]]


@bpf_only
def test_a_hog_outside_the_cgroups_shows_in_the_rest(tree, method, start):
    tree.make("quiet")
    stack = start(tree.config(), linux=True)
    with ExitStack() as running:
        running.callback(programs.stop, subprocess.Popen(["sh", "-c", "while :; do :; done"]))
        rows = top.rows(stack.run("pcp-perfevent", "top", "-h", stack.host, "cpu_clock").stdout)
    assert rows["(rest)"] == rows["(host)"] and float(rows["(rest)"][0]) > 80
