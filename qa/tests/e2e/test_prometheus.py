# SPDX-License-Identifier: GPL-2.0-or-later
"""The shipped scrape config, rules and dashboard, in a real Prometheus and in promtool."""

import itertools
import json
import re
import signal
import time

import pytest
from pytest import approx

from deploy import xeon
from deploy.downloads import prometheus_program
from deploy.grafana import Scraped
from deploy.prometheus import CONFIG, RULES, Prometheus
from deploy.proxy import Proxy
from deploy.recipes import Recipe
from e2e.scripted import describe, steady_stack
from harness.cgroups import why_no_bpf
from harness.default_config import DEFAULT_CONFIG
from harness.host import CPUS
from harness.metrics import STATUS
from harness.programs import BUILD, run
from harness.wait import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.once

IDLE = {"software.page-faults": 0}
PAGES = 5000
POD_INFO = {"kube_pod_info": {"uid": xeon.BIG_POD, "namespace": "shop", "pod": "db-0"}}
ODD_CGROUPS = ["odd/naïve", 'odd/quo"te', r"odd/app\x2dweb.service"]
ALERTS = {("xeon", "PerfeventConfigErrors"), ("crowded", "PerfeventCgroupsLeftOut"),
          ("dead", "PerfeventAgentDown"), ("down", "PerfeventScrapeDown")}


def eventually(prometheus, check):
    """Tries again until the check passes, since on a busy machine a scrape can fail or be late."""
    failures = []

    def passes():
        try:
            check()
        except AssertionError as failure:
            failures.append(failure)
            prometheus.keep_up()
            return False
        return True

    try:
        wait_until(passes, check.__name__)
    except TimeoutError:
        raise failures[-1] from None


def test_a_fleet_is_scraped_shown_and_judged(tree, new_stack, start):
    """One test, since each of pytest's workers would start a shared fleet anew."""
    tree.make(*ODD_CGROUPS, "odd/one too many")
    hosts = {
        "xeon": xeon.xeon_stack(new_stack, tree, "ipc cache"),
        "idle": steady_stack(new_stack, DEFAULT_CONFIG, describe("sapphire-rapids"), IDLE).start(),
        "vm": steady_stack(new_stack, DEFAULT_CONFIG, describe("vm"), IDLE).start(),
        "paused": start(DEFAULT_CONFIG),
        "crowded": start(tree.config("odd/*", extra=f"max_cgroups = {len(ODD_CGROUPS)}")),
        "dead": start(DEFAULT_CONFIG),
        "down": new_stack(DEFAULT_CONFIG)}
    hosts["paused"].spawn([BUILD / "perfalloc"])
    wait_until(lambda: hosts["paused"].client.value(f"{STATUS}.paused"), "the pause")
    hosts["dead"].signal_agent(signal.SIGTERM)
    prometheus = Prometheus(Proxy(hosts["xeon"]),
                            {name: stack.host for name, stack in hosts.items()}, POD_INFO)

    def a_window_has_been_scraped():
        assert prometheus.query(
            f'perfevent_status_paused{{instance="xeon"}} offset {prometheus.rate_window}')

    def pods(rate):
        return {"shop/db-0": 2 * rate, xeon.SMALL_POD: rate}

    known = xeon.expected(tree, lines_have_names=True) | {
        "Pods: Top $top by last-level misses": pods(3 * xeon.ALL),
        "Pods: Top $top by cycles": pods(200 * xeon.ALL)}
    unproven = list(Scraped(prometheus).panels)

    def the_panels_show_the_known_values():
        # A read that is held up gives an event another state for a moment.
        expected = known | xeon.health(hosts["xeon"])
        source = Scraped(prometheus, host="xeon")
        assert source.choices("host") == sorted(hosts.keys() - {"dead", "down"})
        source.variables["event"], = source.choices("event")
        while unproven:
            assert source.series(unproven[0]) == approx(expected[unproven[0]], rel=0.1), unproven[0]
            del unproven[0]

    def the_top_is_limited_and_the_manual_names_the_noisy_pod():
        source = Scraped(prometheus, host="xeon", top="1")
        for title in source.panels:
            if title.startswith(("Cgroups", "Pods")):
                assert len(source.series(title)) == 1, title
        query = Recipe("NOISY NEIGHBOUR").examples[1]
        found = {sample.labels.get("pod", sample.labels["uid"]): sample.value
                 for sample in prometheus.query(query)}
        # kube_pod_info lacks the other pod's uid, as it does a static pod's.
        assert found.keys() == {"db-0", xeon.SMALL_POD}
        assert found["db-0"] == approx(2 * 3 * xeon.ALL, rel=0.1)

    def hosts_that_count_nothing_show_no_ratios():
        for host in "vm", "idle", "paused":
            source = Scraped(prometheus, host=host, event="software_page_faults")
            shown = {title: source.series(title) for title in source.panels}
            assert bool(shown["Kernel: Page faults"]) == (host != "paused"), host
            assert not shown["Overview: Instructions per cycle"]
            assert not shown["CPUs: Instructions per cycle"]

    def only_the_faulty_hosts_have_alerts():
        assert {(sample.labels["instance"], sample.labels["alertname"])
                for sample in prometheus.query("ALERTS")} == ALERTS
        assert {rule["health"] for group in prometheus.get("rules")["groups"]
                for rule in group["rules"]} == {"ok"}
        # promtool's tests make up their series, so see that the names in the alerts are real.
        for name in re.findall(r"perfevent_status_(?!cgroup_)\w+", RULES.read_text()):
            assert prometheus.query(name), name

    def formulas_have_their_labels_and_few_series_are_by_cpu():
        assert [(sample.value, sample.labels["units"], sample.labels["level"],
                 sample.labels["parent"]) for sample in prometheus.query(
                     "perfevent_metric_total_missed")] == [(approx(5), "%", "2", "bad_speculation")]
        # Prometheus forgets these when keep_up() reloads it.
        metadata = prometheus.get("metadata")
        assert "perfevent_metric_total_missed" in metadata
        about, = metadata["perfevent_metric_total_missed"]
        assert (about["type"], about["help"]) == (
            "gauge", "Share of branches that were mispredicted")
        assert {sample.labels["__name__"].removeprefix("perfevent_")
                for sample in prometheus.query('{instance="xeon", cpu="0"}')} == {
            "hwcounters_software_page_faults_value", "ratio_ipc_ipc", "ratio_ipc_ghz",
            "ratio_frequency_ghz", "ratio_frequency_busy"}
        assert len(prometheus.query("perfevent_cgroup_software_page_faults_value")) == len(
            ODD_CGROUPS)

    eventually(prometheus, a_window_has_been_scraped)
    eventually(prometheus, the_panels_show_the_known_values)
    eventually(prometheus, the_top_is_limited_and_the_manual_names_the_noisy_pod)
    eventually(prometheus, hosts_that_count_nothing_show_no_ratios)
    eventually(prometheus, only_the_faulty_hosts_have_alerts)
    eventually(prometheus, formulas_have_their_labels_and_few_series_are_by_cpu)
    # Prometheus drops a sample whose name and labels repeat another's, and only logs that.
    assert "different value but same timestamp" not in prometheus.log_file.read_text()


def test_the_scrape_config_takes_a_cgroups_labels_from_its_path(tree, start):
    uid, static, one, two = "0f5e1d2c-3b4a-4958-8776-655443322110", "9" * 32, "1" * 64, "2" * 64
    pod_slice = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice"
    expected = {
        "plain": {},
        "db.slice/postgresql@15-main.service/worker": {"unit": "postgresql@15-main.service"},
        r"dev-disk\x2dby.mount": {"unit": r"dev-disk\x2dby.mount"},
        f"kubepods.slice/{pod_slice}/cri-containerd-{one}.scope": {
            "unit": f"cri-containerd-{one}.scope", "pod_uid": uid, "container_id": one},
        f"kubepods/pod{uid}/{one}": {"pod_uid": uid, "container_id": one},
        f"kubepods/pod{uid}/crio-conmon-{one}": {"pod_uid": uid},
        f"kubepods/pod{static}": {"pod_uid": static},
        f"libpod-{one}.scope/container": {"unit": f"libpod-{one}.scope", "container_id": one},
        f"docker/{one}/docker/{two}": {"container_id": two},
        f"docker/{one}/crio-conmon-{two}": {"container_id": one},
        f"docker/{one}0": {},
        "node1_slurmstepd.scope/job_42/step_0": {"unit": "node1_slurmstepd.scope", "job_id": "42"},
        "slurm/job_7x": {}}
    tree.make(*expected)
    stack = start(tree.config("**", "software.page-faults"))
    prometheus = Prometheus(Proxy(stack), {"node": stack.host}, {})
    samples = wait_until(lambda: prometheus.query("perfevent_cgroup_software_page_faults_value"),
                         "a scrape")
    scraped = {sample.labels["instname"]: sample.labels for sample in samples}
    for name, labels in expected.items():
        path = tree.instance(name)
        assert {key: value for key, value in scraped[path].items() if key not in (
            "__name__", "job", "instance", "hostname", "instname")} == labels | {"cgroup": path}
    assert not prometheus.query('{__name__!~"perfevent_(status_)?cgroup_.+", cgroup!=""}')


@pytest.mark.skipif(bool(why_no_bpf()), reason="only BPF counts a cgroup from its start")
def test_a_job_that_ends_before_its_first_scrape_has_a_rate(tree, start):
    """Page faults stand in for cycles, which this machine may be unable to count."""
    stack = start(tree.config(events="software.page-faults"))
    prometheus = Prometheus(Proxy(stack), {"node": stack.host}, {},
                            {"ipc_cycles": "software_page_faults"})
    numbers = itertools.count()

    def the_rule_and_the_dashboard_have_all_its_work():
        assert prometheus.query(f"perfevent_status_paused offset {prometheus.rate_window}")
        tree.make(name := f"job{next(numbers)}")
        job = tree.instance(name)
        with Workload(cgroup=tree.root / name) as work:
            work.fault(PAGES, CPUS[0])
        ruled, shown, drawn = [0], [0], [0]
        until = time.monotonic() + prometheus.rate_seconds
        while time.monotonic() < until and min(max(ruled), max(shown), 2 * max(drawn)) < PAGES:
            time.sleep(0.1)
            ruled += [sample.value * prometheus.rate_seconds + 0.5 for sample in prometheus.query(
                f'cgroup:perfevent_cycles:rate5m{{cgroup="{job}"}}')]
            source = Scraped(prometheus, host="node", top="1")
            bars = source.series("Cgroups: Top $top by cycles")
            shown.append(bars.get(job, 0) * prometheus.rate_seconds + 0.5)
            drawn.append(source.series("Cgroups: Cycles").get(job, 0) * prometheus.rate_seconds)
        total = stack.client.fetch("perfevent.cgroup.software.page_faults.value")[job]
        assert PAGES <= max(ruled) <= total + 1 and PAGES <= max(shown) <= total + 1
        # A line's rate is over the two or three scrapes of the window.
        assert 0.8 * PAGES <= max(drawn) <= 1.3 * total

    eventually(prometheus, the_rule_and_the_dashboard_have_all_its_work)


def test_promtool_accepts_the_config_and_its_rules():
    report = run([prometheus_program("promtool"), "check", "config", "--lint-fatal", CONFIG]).stdout
    assert RULES.name in report and "FAILED" not in report


def run_rule_tests(directory, minutes, tests):
    (directory / "test.yml").write_text(json.dumps({
        "rule_files": [str(RULES)], "evaluation_interval": f"{minutes}m", "tests": tests}))
    assert "SUCCESS" in run([prometheus_program("promtool"), "test", "rules",
                             directory / "test.yml"]).stdout


# A cgroup's cycles and start time in each minute, and its rate at the tenth.
LIVES = {
    "there all along": ("0+60x10", None, 1),
    "a job that is over by its first scrape": ("_x8 9000x2", "_x8 450x2", 30),
    "a job that has gone": ("_x7 9000 stale", "_x7 400 stale", 30),
    "a job that goes on": ("_x8 600+600x2", "_x8 421x2", 6),
    "made again, with its totals": ("9000+60x10", "_x8 450x2", 1),
    "admitted late": ("_x8 9000x2", "_x8 10x2", 0),
    "made long ago": ("_ 9000x9", "_ 30x9", 0)}


@pytest.mark.parametrize("scrapes", ["0x10", "_x8 0x2"])
def test_a_new_cgroups_first_interval_is_in_its_rate_and_its_pods(tmp_path, scrapes):
    """Without a scrape from five minutes before, a cgroup's total could be of any age."""
    def case(name, cycles, start_time, rate):
        labels = '{job="perfevent", instance="node", instname="/a", pod_uid="p"}'
        series = {f"perfevent_cgroup_ipc_cycles_value{labels}": cycles,
                  f"perfevent_status_cgroup_start_time{labels}": start_time,
                  'perfevent_status_paused{job="perfevent", instance="node"}': scrapes}
        return {"name": name, "interval": "1m", "input_series": [
            {"series": key, "values": values} for key, values in series.items() if values],
            "promql_expr_test": [{"expr": f"round(sum({rule}:perfevent_cycles:rate5m), 0.5)",
                                  "eval_time": "10m", "exp_samples": [{"value": rate}]}
                                 for rule in ("cgroup", "uid")]}

    lives = LIVES if scrapes == "0x10" else {"first scraped": ("_x8 9000x2", "_x8 450x2", 0)}
    run_rule_tests(tmp_path, 1, [case(name, *life) for name, life in lives.items()])


HEALTHY = {"up": 1, "paused": 0, "config_errors": 0, "events_starved": 0, "events_failing": 0,
           "cgroups_omitted": 0, "cgroups_overflows": 0, "events_shed": 0}
# Minutes between samples, samples, the series that differ from HEALTHY, and what then fires.
HISTORIES = {
    "healthy": (1, 30, {}, None),
    "scrape down": (1, 30, dict.fromkeys(HEALTHY, "_") | {"up": "0x30"}, "ScrapeDown"),
    "a few failed scrapes": (1, 30, {"up": "1x27 0x2"}, None),
    "agent down": (1, 30, {"paused": "0x10 stale"}, "AgentDown"),
    "agent restarting": (1, 30, {"paused": "0x27 stale"}, None),
    "config errors": (1, 30, {"config_errors": "2x30"}, "ConfigErrors"),
    "config being edited": (1, 30, {"config_errors": "0x20 2x9"}, None),
    "starved": (1, 30, {"events_starved": "3x30"}, "EventsNotCounting"),
    "failing": (1, 30, {"events_failing": "1x30"}, "EventsNotCounting"),
    "a short perf stat": (1, 30, {"events_starved": "0x20 3x9"}, None),
    "cgroups omitted": (1, 30, {"cgroups_omitted": "5x30"}, "CgroupsLeftOut"),
    "BPF stays full": (1, 30, {"cgroups_overflows": "0+1x30"}, "CgroupsLeftOut"),
    "BPF was full once": (1, 30, {"cgroups_overflows": "0x10 4x19"}, None),
    "shed": (1, 30, {"events_shed": "2x30"}, "EventsShed"),
    "shed for a moment": (1, 30, {"events_shed": "0x20 2x9"}, None),
    "paused since the first scrape": (1, 30, {"paused": "1x30"}, None),
    "paused for two days": (60, 80, {"paused": "0x31 1x48"}, None),
    "two long jobs": (60, 80, {"paused": "1x39 0 1x39"}, None),
    "paused for over three days": (60, 80, {"paused": "0x3 1x76"}, "PausedForDays"),
    "released after three days": (60, 80, {"paused": "1x79 0"}, None),
}


@pytest.mark.parametrize("minutes", [1, 60])
def test_each_alert_fires_when_it_should_and_only_then(tmp_path, minutes):
    def case(name, _, samples, changes, alert):
        series = {short: f"{value}x{samples}" for short, value in HEALTHY.items()} | changes
        return {"name": name, "interval": f"{minutes}m", "input_series": [
            {"series": ("up" if short == "up" else f"perfevent_status_{short}")
             + '{job="perfevent", instance="node"}', "values": values}
            for short, values in series.items()], "promql_expr_test": [{
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minutes * samples}m",
                "exp_samples": [{"labels": f'{{alertname="Perfevent{alert}"}}', "value": 1}]
                if alert else []}]}

    run_rule_tests(tmp_path, minutes, [case(name, *history) for name, history in HISTORIES.items()
                                       if history[0] == minutes])
    assert set(re.findall(r"alert: Perfevent(\w+)", RULES.read_text())) == {
        alert for *_, alert in HISTORIES.values() if alert}


def test_the_recipes_pattern_chooses_pods_of_each_class_and_not_their_containers(tree, start):
    pods = [f"kubepods.slice/kubepods-pod{xeon.BIG_POD.replace('-', '_')}.slice",
            "kubepods.slice/kubepods-burstable.slice/"
            f"kubepods-burstable-pod{xeon.SMALL_POD.replace('-', '_')}.slice"]
    tree.make(*(f"{pod}/cri-containerd-{'1' * 64}.scope" for pod in pods))
    stack = start(Recipe("NOISY NEIGHBOUR").config.replace("ipc cache", "cs"))
    assert {path for path in stack.client.fetch("perfevent.cgroup.cs.value")
            if path.startswith(tree.instance(""))} == set(map(tree.instance, pods))
