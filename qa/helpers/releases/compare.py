# SPDX-License-Identifier: GPL-2.0-or-later
"""What clients and scripts see of a build, as flat dictionaries that a later build must contain."""

import re
from dataclasses import asdict
from typing import Any

from harness.client import Client
from harness.metrics import labels_but_parameters
from harness.stack import Stack
from releases.builds import CURRENT, Build

# By a metric's name and one of its properties, such as "pmid".
Metadata = dict[tuple[str, str], Any]

# Their instances are the planner's groups and the messages, which any release may improve.
_FREE_INSTANCES = ("perfevent.group.", "perfevent.status.config.")
# It has an instance for each event and output, so it grows when a bundle does.
_GROWING_INSTANCES = "perfevent.status.event."
# One of them that says why a bundle is refused. It goes once the bundle is served.
_REFUSED_BUNDLE = r"bundle\.\w+"
# They repeated a cgroup's path, and now come from Prometheus's scrape config.
_PATH_LABELS = {"cgroup", "unit", "pod_uid", "container_id", "job_id"}
# A formula's place in the topdown tree, which a release may have had wrong.
_TREE_LABELS = {"level", "parent"}
# What was removed or corrected on purpose, as perfevent-changes(7) says: a name, and a property.
_CHANGED = re.compile("|".join([
    r"\bratio\.cgroup\.(bundle\.)?ipc\b",
    r"\.l3_read_miss_latency labels$",
]))
# The Python binding's lookup fails for more names than fit in one 64 KiB request.
_NAMES_PER_FETCH = 200


def metadata(client: Client) -> Metadata:
    """Every metric's descriptor, labels and instances."""
    found: Metadata = {}
    listed = set()
    for name in client.names():
        desc = client.desc(name)
        found.update({(name, field): value for field, value in asdict(desc).items()})
        # One property, because an added label changes a series id as much as a lost one.
        found[name, "labels"] = {key: value for key, value in labels_but_parameters(
            client, name).items() if key not in _TREE_LABELS}
        if desc.indom is None or desc.indom in listed or name.startswith(_FREE_INSTANCES):
            continue
        listed.add(desc.indom)
        indom = f"indom {desc.indom}"
        instances, labels = client.instances(name), client.instance_labels(name)
        for number, instance in instances.items():
            if re.fullmatch(_REFUSED_BUNDLE, instance):
                continue
            found[indom, f"instance {instance}"] = number, {
                key: value for key, value in labels.get(instance, {}).items()
                if key not in _PATH_LABELS or not instance.startswith("/")}
        if not name.startswith(_GROWING_INSTANCES):
            found[indom, "size"] = len(instances)
    return found


def counts(client: Client) -> Metadata:
    """The values of every event, sum and bundle output."""
    names = [name for subtree in ("hwcounters", "derived", "bundle")
             for name in client.names(f"perfevent.{subtree}")]
    return {(name, "values"): values for first in range(0, len(names), _NAMES_PER_FETCH)
            for name, values in client.fetch_all(names[first:first + _NAMES_PER_FETCH]).items()}


def encodings(output: str) -> dict[str, list[dict[str, str]]]:
    """The key=value lines of `check -v`, by event. An event has one for each PMU and use."""
    found: dict[str, list[dict[str, str]]] = {}
    for name, pairs in re.findall(r"^ +(\S+)((?: \w+=\S*)+)$", output, re.MULTILINE):
        found.setdefault(name, []).append(dict(re.findall(r"(\w+)=(\S*)", pairs)))
    return found


def assert_kept(old: Metadata, new: Metadata) -> None:
    """Additions pass; a loss or a change does not."""
    assert old
    changes = [f"{' '.join(key)}: was {value!r}, is {new.get(key, 'gone')!r}"
               for key, value in old.items()
               if (key not in new or new[key] != value) and not _CHANGED.search(" ".join(key))]
    assert not changes, "\n".join([f"{len(changes)} differences from the release:", *changes[:30]])


def assert_same_metadata(release: Build, stack: Stack, withdrawn: str = "") -> set[str]:
    """Runs both agents in turn, each without a state file. Gives the release's metric names.

    `withdrawn` matches the names that the release served with wrong values, and that may be gone.
    """
    old = {key: value for key, value in metadata(release.start(stack).client).items()
           if not (withdrawn and re.search(withdrawn, " ".join(key)))}
    stack.stop()
    stack.state_file.unlink()
    assert_kept(old, metadata(CURRENT.start(stack).client))
    return {name for name, field in old if field == "pmid"}
