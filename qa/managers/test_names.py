# SPDX-License-Identifier: GPL-2.0-or-later
"""The names of a real manager's jobs and containers, in top and job."""

import json

import pytest

from managers.node import ARCHIVES
from managers.test_containers import IMAGE, make_image
from managers.test_slurm import start_slurm, wait_until_idle


def assert_named(node, word, name):
    node.wait_for(f"pcp perfevent top | grep '  {name}$'")
    node.wait_for_sample()
    for source in "", f"-a {ARCHIVES}":
        runs = json.loads(node.run(f"pcp perfevent job {source} --json {word}"))["runs"]
        assert [run["name"] for run in runs] == [name]


@pytest.mark.parametrize("suite", ["trixie", "sid"])
def test_the_shortest_job_has_its_number_and_owner(node):
    start_slurm(node, prolog="", epilog="")
    job = node.run("cd /tmp; runuser -u alice -- sbatch --parsable --wrap true").strip()
    node.wait_for('[ -z "$(squeue -h)" ]')
    wait_until_idle(node)
    assert_named(node, job, f"job {job} alice")


def test_a_container_has_the_name_that_podman_gave_it(node):
    make_image(node)
    node.run(f"podman run -d --name web --network none {IMAGE}")
    assert_named(node, "web", "web")
