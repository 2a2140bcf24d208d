# SPDX-License-Identifier: GPL-2.0-or-later
"""systemd's services and users, with the default config and with the manual's first recipe."""

import re

from deploy.recipes import Recipe
from managers.node import ARCHIVES, CPU_TIME


def test_a_service_and_a_user_are_in_the_archive(node):
    service = node.start_service("report@1", "--slice=system-report.slice")
    node.start_service("session", "-p PAMName=login", "-p User=alice")
    user = "/user.slice/user-1000.slice"
    truths = {cgroup: node.truth(cgroup) for cgroup in (service, user)}
    node.served_usage(user).assert_near(truths[user])
    assert [path for path in node.served(CPU_TIME) if path.startswith("/user.slice")] == [user]
    node.run("systemctl stop report@1")
    node.wait_for_sample()
    for cgroup, truth in truths.items():
        node.logged_usage(cgroup).assert_near(truth)


def test_why_the_host_was_slow(node):
    recipe = Recipe("SLOW")
    node.use_software_bundles()
    node.configure(recipe.config)
    for _ in range(2):
        node.wait_for_sample()
    began = node.run("date '+%F %T'").strip()
    node.run("systemd-run -u backup sh -c 'while :; do dd if=/dev/zero bs=50M count=1; done "
             ">/dev/null 2>&1'")
    node.wait_for_sample()
    during = node.run("sleep 2; date '+%F %T'").strip()
    node.wait_for_sample()
    node.run("systemctl stop backup")
    recipe.changes |= {"2027-01-02 16:15": began, "2027-01-02 16:20": during,
                       "2027-01-02 16:25": node.run("date '+%F %T'").strip()}

    assert re.match(r"\S+ from .*, sampled every ", node.follow(recipe))
    assert re.search(r"backend_bound +60\.0%", node.follow(recipe))
    assert re.search(r"\S+\.service", node.follow(recipe))[0] == "backup.service"
    assert re.search(r"\nratio.ipc.total.ipc +2", node.follow(recipe))
    assert recipe.is_done


def test_which_process_it_was(node):
    recipe = Recipe("WHICH PROCESS")
    node.use_software_bundles()
    node.configure(Recipe("SLOW").config + recipe.config)
    node.run("systemd-run -u postgresql -p CPUWeight=idle sh -c "
             "'sleep infinity & exec dd if=/dev/zero of=/dev/null'")
    pid = node.main_pid("postgresql")
    # pmlogger learns of a reload's metrics at one sample, and logs them from the next.
    node.wait_for(f"pmlogdump {ARCHIVES} perfevent.process | grep '{pid} dd'")
    during = node.run("sleep 2; date '+%F %T'").strip()
    recipe.changes |= {"4182": str(pid), "2027-01-02 16:20": during}
    by_process, by_thread = node.follow(recipe), node.follow(recipe)
    node.wait_for_sample()
    for listing in by_process, by_thread, node.follow(recipe):
        assert re.search(rf"\b{pid}\b.* dd\b", listing), listing
    assert recipe.is_done
