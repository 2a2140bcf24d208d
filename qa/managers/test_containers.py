# SPDX-License-Identifier: GPL-2.0-or-later
"""Podman's containers and a kubelet's static pods, and the noisy neighbour in Prometheus."""

import json
from shlex import quote

import pytest

from deploy.recipes import Recipe
from managers.node import CPU_TIME, WORK

IMAGE = "localhost/busybox:latest"
WORK_AND_IDLE = f"{WORK}; touch /tmp/done; exec sleep 9999"

CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "crun", SystemdCgroup = true }}
"""
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
           "enableServer": False, "healthzPort": 0, "staticPodPath": "/etc/kubernetes/manifests",
           "authentication": {"webhook": {"enabled": False}},
           "authorization": {"mode": "AlwaysAllow"}, "cgroupDriver": "systemd",
           "makeIPTablesUtilChains": False, "runtimeRequestTimeout": "10m",
           "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock"}


def make_image(node):
    node.run(f"""mkdir -p image/bin image/tmp; cp /usr/bin/busybox image/bin
        for name in sh awk dd sleep touch; do ln -s busybox image/bin/$name; done
        tar -C image -c . | podman import -q -c 'CMD ["/bin/sleep", "9999"]' - {IMAGE}""")


def start_pod(node, name, script):
    """Returns its cgroup, once the script has made /tmp/done."""
    node.write(f"/etc/kubernetes/manifests/{name}.json", json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "shop"},
        "spec": {"hostNetwork": True,
                 "volumes": [{"name": "tmp", "hostPath": {"path": f"/tmp/{name}",
                                                          "type": "DirectoryOrCreate"}}],
                 "containers": [{"name": "main", "image": IMAGE, "imagePullPolicy": "Never",
                                 "command": ["/bin/sh", "-c", script],
                                 "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}]}]}}))
    uid = node.wait_for(f"[ -e /tmp/{name}/done ]; ls /var/log/pods | grep _{name}-").split("_")[-1]
    return ("/kubepods.slice/kubepods-besteffort.slice/"
            f"kubepods-besteffort-pod{uid.strip()}.slice")


@pytest.fixture
def kubelet(node):
    if node.attempt("command -v kubelet").returncode != 0:
        pytest.skip("the guest has no kubelet, which comes from conda-forge by micromamba")
    make_image(node)
    node.write("/etc/containerd/config.toml", CONTAINERD)
    node.write("/etc/kubernetes/kubelet.json", json.dumps(KUBELET))
    node.run(f"""mkdir /etc/kubernetes/manifests; systemctl start containerd
        podman save -q {IMAGE} | ctr -n k8s.io images import -
        systemd-run -u kubelet kubelet --config /etc/kubernetes/kubelet.json --node-ip 127.0.0.2""")


def test_podmans_containers_are_counted_without_their_monitors(node):
    make_image(node)
    node.run("podman pod create --infra=false shop")
    cgroups = []
    for name, options in ("web", ""), ("db", "--pod shop"):
        node.run(f"mkdir /tmp/{name}; podman run -d --name {name} --network none {options} "
                 f"-v /tmp/{name}:/tmp {IMAGE} sh -c {quote(WORK_AND_IDLE)}")
        node.wait_for(f"[ -e /tmp/{name}/done ]")
        cgroups.append(node.run(f"podman inspect -f '{{{{.State.CgroupPath}}}}' {name}").strip())
    assert {path for path in node.served(CPU_TIME) if "libpod" in path} == set(cgroups)
    for cgroup in cgroups:
        node.served_usage(cgroup).assert_near(node.truth(cgroup))


def test_a_static_pod_is_counted_once_and_is_found_as_the_noisy_neighbour(node, kubelet):
    quiet = start_pod(node, "web", WORK_AND_IDLE)
    assert [path for path in node.served(CPU_TIME) if "kubepods" in path] == [quiet]
    node.served_usage(quiet).assert_near(node.truth(quiet))

    recipe = Recipe("NOISY")
    node.use_software_bundles()
    node.configure(recipe.config)
    noisy = start_pod(node, "etcd", "touch /tmp/done; while sleep 3; do "
                      "dd if=/dev/zero of=/dev/null bs=5M count=1; done")
    # The pods go on without these, and the guest has few cycles to spare.
    node.run("""systemctl stop kubelet pmie; systemctl start pmproxy
        cd /usr/share/pcp-pmda-perfevent-ng/prometheus
        systemd-run -u scraper --same-dir prometheus --config.file=prometheus.yml \\
            --storage.tsdb.path=/tmp/data --web.listen-address=127.0.0.1:9090""")
    answer = node.wait_for(
        f"curl -sS --data-urlencode query={quote(recipe.examples[1])} 127.0.0.1:9090/api/v1/query |"
        " jq -e '.data.result | select(length == 2)'")
    ranked = sorted(json.loads(answer), key=lambda series: -float(series["value"][1]))
    assert [f"-pod{series['metric']['uid']}.slice" in cgroup
            for series, cgroup in zip(ranked, (noisy, quiet))] == [True, True]
