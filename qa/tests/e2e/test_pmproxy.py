# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent's metrics as pmproxy's /metrics serves them."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from deploy.proxy import Proxy, ProxyError
from harness.host import CPUS, process_status

pytestmark = pytest.mark.once


def scrape(stack, **query):
    text = Proxy(stack).text("/metrics", hostspec=stack.host, **query)
    return {family.name: family for family in text_string_to_metric_families(text)}


def test_the_whole_tree_parses_with_the_right_types_and_labels(start):
    stack = start('[bundles]\nos\n[dynamic]\nsoftware.cpu-clock\nno"such\\event\n')
    families = scrape(stack, names="perfevent")
    clock = families["perfevent_hwcounters_software_cpu_clock_value"]
    assert clock.type == "counter"
    assert families["perfevent_hwcounters_software_cpu_clock_dutycycle"].type == "gauge"
    assert families["perfevent_bundle_os_total_page_faults"].type == "counter"
    assert families["perfevent_status_config_errors"].samples[0].value == 1
    for cpu, sample in zip(CPUS, clock.samples, strict=True):
        assert sample.value > 0
        assert sample.labels.items() >= {"device_type": "cpu", "instname": f"cpu{cpu}",
                                         "cpu": str(cpu)}.items()
    for family in families.values():
        series = [(sample.name, *sorted(sample.labels.items())) for sample in family.samples]
        assert len(series) == len(set(series)), family.name


def test_odd_cgroup_names_stay_intact_in_labels(tree, start):
    names = ["with space", 'quo"te', r"app\x2dweb.service", "a,b={c}"]
    tree.make(*names)
    stack = start(tree.config())
    family = scrape(stack, names="perfevent.cgroup")["perfevent_cgroup_software_page_faults_value"]
    assert {sample.labels["instname"] for sample in family.samples} == set(
        map(tree.instance, names))


def test_a_pmproxy_that_runs_as_root_cannot_reload_the_agent(start):
    stack = start("[dynamic]\nsoftware.cpu-clock\n")
    proxy = Proxy(stack)
    assert process_status(proxy.process.pid)["Uid"][1] == "0"
    with pytest.raises(ProxyError, match="permission"):
        proxy.get("/pmapi/store", hostspec=stack.host, name="perfevent.control.reload", value=1)
    assert stack.client.value("perfevent.status.reloads") == 0
