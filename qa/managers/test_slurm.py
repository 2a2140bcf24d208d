# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's recipes for jobs, under Debian's stable Slurm and sid's, whose layouts differ."""

import json
import re

import pytest

from deploy.recipes import Recipe
from managers.node import ARCHIVES, CPU_TIME, WORK

pytestmark = pytest.mark.parametrize("suite", ["trixie", "sid"])

# It waits when it has done its work, so that the kernel's account of it can be read.
JOB = f"""#!/bin/sh
{WORK}
cat /proc/self/cgroup >/tmp/cgroup.$SLURM_JOB_ID
read line </tmp/finish
"""


def start_slurm(node, prolog, epilog):
    node.write("/etc/slurm/prolog", f"#!/bin/sh\n{prolog}\n", "755")
    node.write("/etc/slurm/epilog", f"#!/bin/sh\n{epilog}\n", "755")
    node.write("/tmp/job", JOB)
    node.run("mkfifo -m 666 /tmp/finish; systemctl start munge slurmctld slurmd")
    wait_until_idle(node)


def wait_until_idle(node):
    state = node.wait_for("sinfo -h -o %T | grep -xE 'idle|drain.*'")
    assert state == "idle\n", node.run("sinfo -R; tail /var/log/slurm/slurmd.log")


def wait_for_work(node, job):
    """Returns the job's cgroup."""
    text = node.wait_for(f"grep step_ /tmp/cgroup.{job}; rm /tmp/cgroup.{job}")
    return re.search("::(.*?)/step_", text)[1]


def submit(node, options=""):
    """Returns the job's id and its cgroup, once it has done its work."""
    job = node.run(f"cd /tmp; runuser -u alice -- sbatch --parsable {options} job").strip()
    return job, wait_for_work(node, job)


def finish(node):
    node.run("echo >/tmp/finish")
    node.wait_for('[ -z "$(squeue -h)" ]')
    wait_until_idle(node)


def assert_covers(run, truth):
    # Ending the job took a little more than the truth has.
    assert 0.95 * truth.nanoseconds < run["totals"]["cpu_clock"] < 1.5 * truth.nanoseconds
    assert 0.95 * truth.faults < run["totals"]["page_faults"] < 1.5 * truth.faults


def test_what_a_job_used_and_lending_it_the_counters(node):
    recipe = Recipe("SLURM")
    node.configure(recipe.config.replace("cycles instructions", "page-faults"))
    lending = Recipe("SLURM", "perfalloc.1")
    live, later, record = (recipe.next_script() for _ in range(3))
    lend, take_back = (lending.next_script() for _ in range(2))
    assert recipe.is_done and lending.is_done
    start_slurm(node, prolog=lend, epilog=f"{take_back}\n{record}")

    job, cgroup = submit(node)
    truth = node.truth(cgroup)
    assert list(node.served(CPU_TIME)) == [cgroup]
    node.served_usage(cgroup).assert_near(truth)
    finish(node)
    [run] = json.loads(node.run("cat /var/log/perfevent-jobs.json"))["runs"]
    assert (run["cgroup"], run["whole"]) == (cgroup, True)
    assert_covers(run, truth)
    node.wait_for_sample()
    assert node.logged_usage(cgroup) == node.served_usage(cgroup)
    assert run["totals"]["cpu_clock"] <= node.served_usage(cgroup).nanoseconds
    reports = [node.run(script.replace("4182", job)) for script in (live, later)]
    assert "Whole:  yes" in reports[0]
    assert reports[0].split("Whole:")[1] == reports[1].split("Whole:")[1]

    job, _ = submit(node, "--comment=counters")
    assert f"job{job}" in " ".join(node.status()["holders"])
    finish(node)
    assert not node.status()["paused"]

    # The Epilog drains no node when it finds no agent.
    submit(node)
    node.run("systemctl kill -s STOP pmcd")
    finish(node)


def test_a_requeued_jobs_runs_are_kept_apart(node):
    start_slurm(node, prolog="", epilog="")
    job, cgroup = submit(node, "--requeue")
    truths = [node.truth(cgroup)]
    node.run(f"scontrol requeue {job}")
    node.wait_for(f"squeue -h -j {job} -o %T | grep PENDING")
    # Slurm would hold it back for two minutes.
    node.run(f"scontrol update JobId={job} StartTime=now")
    truths.append(node.truth(wait_for_work(node, job)))
    finish(node)
    node.wait_for_sample()
    for source in "", f"-a {ARCHIVES}":
        report = json.loads(node.run(f"pcp perfevent job {source} --json {job}"))
        first, second = runs = report["runs"]
        assert first["start"] < first["end"] <= second["start"] < second["end"], runs
        for run, truth in zip(runs, truths):
            assert run["whole"]
            assert_covers(run, truth)
