# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent's metrics, in the shapes that tests ask about."""

import re
from typing import Any

from harness.client import Client, Values
from harness.wait import wait_until

HWCOUNTERS = "perfevent.hwcounters"
STATUS = "perfevent.status"
ACTIVE = "perfevent.active"


def value(event: str) -> str:
    return f"{HWCOUNTERS}.{event}.value"


def dutycycle(event: str) -> str:
    return f"{HWCOUNTERS}.{event}.dutycycle"


def events(client: Client) -> list[str]:
    """The events in the namespace, sorted."""
    return sorted(name[len(HWCOUNTERS) + 1:-len(".value")] for name in client.names(HWCOUNTERS)
                  if name.endswith(".value"))


def counts(client: Client) -> dict[str, Values]:
    """Every event's values, from one fetch."""
    names = events(client)
    fetched = client.fetch_all([value(event) for event in names]) if names else {}
    return {event: fetched[value(event)] for event in names}


def event_instances(client: Client) -> dict[str, list[str]]:
    """Every event with the instances that have a value."""
    return {event: list(values) for event, values in counts(client).items()}


def states(client: Client) -> Values:
    return client.fetch(f"{STATUS}.event.state")


def problems(client: Client) -> list[str]:
    return list(client.fetch(f"{STATUS}.config.problem").values())


def problems_by_line(client: Client) -> dict[int, str]:
    """The problems that name a line, which must each be given once with cause and cure."""
    found: dict[int, str] = {}
    for problem in problems(client):
        if located := re.match(r"\S+\.conf:(\d+): (.*)", problem):
            assert int(located[1]) not in found, f"a second problem on one line: {problem}"
            assert re.fullmatch(r".+; .+", located[2]), f"no cure: {problem}"
            found[int(located[1])] = located[2]
    return found


def wait_for_rise(client: Client, metric: str) -> Values:
    """Waits until every instance of a counter has grown, and returns the new values."""
    before = wait_until(lambda: client.fetch(metric), f"values of {metric}")

    def risen() -> Values:
        now = client.fetch(metric)
        return now if all(now[instance] > then for instance, then in before.items()) else {}
    return wait_until(risen, f"{metric} to rise")


def labels_but_parameters(client: Client, metric: str) -> dict[str, Any]:
    """Without those that a sub-event's name spells out, such as chip, which older agents lack."""
    return {label: value for label, value in client.labels(metric).items()
            if f"_{label}_{value}" not in metric}
