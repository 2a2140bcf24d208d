# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's recipes for jobs, under Slurm."""

import json
import re

from deploy.recipes import Recipe
from managers.node import CPU_TIME, WORK, Usage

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


def submit(node, options=""):
    """Returns the job's id and its cgroup, once it has done its work."""
    job = node.run(f"cd /tmp; runuser -u alice -- sbatch --parsable {options} job").strip()
    return job, re.search("::(.*?)/step_", node.wait_for(f"grep step_ /tmp/cgroup.{job}"))[1]


def finish(node):
    node.run("echo >/tmp/finish")
    node.wait_for('[ -z "$(squeue -h)" ]')
    wait_until_idle(node)


def test_what_a_job_used_and_lending_it_the_counters(node):
    recipe = Recipe("SLURM")
    node.configure(recipe.config.replace("cycles instructions", "page-faults"))
    live, later, record, lend, take_back = (recipe.next_script() for _ in range(5))
    assert recipe.is_done
    start_slurm(node, prolog=lend, epilog=f"{take_back}\n{record}")

    job, cgroup = submit(node)
    truth = node.truth(cgroup)
    assert list(node.served(CPU_TIME)) == [cgroup]
    node.served_usage(cgroup).assert_near(truth)
    finish(node)
    [run] = json.loads(node.run("cat /var/log/perfevent-jobs.json"))["runs"]
    assert (run["cgroup"], run["whole"]) == (cgroup, True)
    # Ending the job took a little more.
    totals = Usage(run["totals"]["cpu_clock"], run["totals"]["page_faults"])
    assert 0.95 * truth.nanoseconds < totals.nanoseconds < 2 * truth.nanoseconds
    node.wait_for_sample()
    assert node.logged_usage(cgroup) == node.served_usage(cgroup)
    assert totals.nanoseconds <= node.served_usage(cgroup).nanoseconds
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
