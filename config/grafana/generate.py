# SPDX-License-Identifier: GPL-2.0-or-later
"""generate.py live|live-old-pcp|history|prometheus: prints a dashboard from panels.ini."""

import json
import re
import sys
from configparser import ConfigParser, SectionProxy
from itertools import count, groupby
from pathlib import Path
from string import ascii_uppercase
from typing import Any

Json = dict[str, Any]

SOURCES = {"live": "vector", "live-old-pcp": "vector", "history": "valkey",
           "prometheus": "prometheus"}
PLUGINS = {"vector": "performancecopilot-vector-datasource",
           "valkey": "performancecopilot-valkey-datasource", "prometheus": "prometheus"}
# In the order of perfevent.status.event.code
STATES = {"counting": "green", "multiplexed": "yellow", "starved": "red", "failing": "dark-red",
          "paused": "blue", "offline": "gray", "opening": "light-blue", "refused": "purple",
          "dead": "dark-purple", "shed": "orange"}
BARS = {"vector": "A bar is the present rate.",
        "valkey": "A bar is the mean of its own samples in the time range.",
        "prometheus": "A bar is the mean over the time range."}
PANEL_TYPES = {"lines": "timeseries", "stacked": "timeseries", "bars": "bargauge",
               "states": "state-timeline", "table": "table"}
NANOSECONDS = re.compile(r"perfevent\.status\.(cgroup\.cpu_time|attribution\.time)")
COUNTER = re.compile(
    rf"perfevent\.bundle\..+|perfevent\.group\.running|.+\.value|{NANOSECONDS.pattern}")
NAMES = "status.cgroups.name"
# The Valkey data source fails a query that finds no series. So a query also asks for a metric of
# the same type that every host has, and the panel then drops it.
PLACEHOLDER, TEXT_PLACEHOLDER = "perfevent.status.paused", "perfevent.status.config.file"
# Neither of PCP's data sources can give a line the name that another metric has for it.
SHORT_PATHS = [r"^/.*/(?![^/]*conmon)[^/]*?([0-9a-f]{12})[0-9a-f]{52}[^/]*$",
               r"^/.*[/-](pod[0-9a-f]{8})[0-9a-f_-]{24}[^/]*$",
               r"^/.*/([^/]+\.service|user-\d+\.slice|job_\d+|s[0-9A-Z]{13})$"]
ONE_WITH_AN_INSTANCE = "(matchinst(/^perfevent$/, pmcd.agent.status) >= 0)"
HOST = '{instance="$host"}'
GRID_WIDTH, PANEL_HEIGHT = 24, 8


def source(kind: str) -> Json:
    return {"type": PLUGINS[SOURCES[kind]], "uid": "${datasource}"}


def full_name(metric: str) -> str:
    return "perfevent." + metric.lstrip("?")


def selector(metric: str) -> str:
    return full_name(metric).replace(".", "_") + HOST


def with_first_intervals(metric: str, window: str, rate: str) -> str:
    """As perfevent-rules.yml works it out for five minutes."""
    counter, start, scraped = map(selector, (metric, "status.cgroup.start_time", "status.paused"))
    any_series = '{__name__=~"perfevent_(status_)?cgroup_.+", instance="$host"}'
    last_scrape = f"scalar(timestamp({scraped} offset {window}))"
    # Grafana has no variable for the seconds of $__rate_interval before version 10.
    seconds = ("$__range_s" if window == "$__range"
               else f"(scalar(timestamp({scraped})) - {last_scrape})")
    return (f"last_over_time({counter}[{window}]) / {seconds}"
            f" and on (instname) min_over_time({start}[{window}]) > {last_scrape}"
            f" unless on (instname) {any_series} offset {window}"
            f" unless resets({counter}[{window}]) > 0 or {rate}")


def promql(metric: str, window: str) -> str:
    if not COUNTER.fullmatch(full_name(metric)):
        return selector(metric)
    rate = f"rate({selector(metric)}[{window}])"
    if metric.startswith(("cgroup.", "status.cgroup.")):
        rate = f"({with_first_intervals(metric, window, rate)})"
    return f"{rate} / 1e9" if NANOSECONDS.fullmatch(full_name(metric)) else rate


def with_names(query: str) -> str:
    """Gives each cgroup the label name, which is its path unless a better one is known."""
    names = f"last_over_time(cgroup:perfevent_name:info{HOST}[$__range] @ end())"
    return (f"({query}) * on (instname) group_left (name) topk by (instname) (1, {names})"
            f' or on (instname) label_replace({query}, "name", "$1", "instname", "(.*)")')


def prometheus_query(metric: str, described: SectionProxy) -> str:
    bars = described.get("style") == "bars"
    query = promql(metric, "$__range" if bars else "$__rate_interval")
    if "top" not in described:
        return query
    if described.getboolean("lowest"):
        return f"bottomk($top, {with_names(f'min_over_time({query}[$__range])')})"
    if bars:
        return f"topk($top, {with_names(query)})"
    # Chosen once for the whole range, since topk() alone chooses anew at each step.
    ranking = f"last_over_time(({promql(described['top'], '$__range')})[1s:1s] @ end())"
    return f"({with_names(query)}) and on (instname) topk($top, {ranking})"


def live_value(name: str) -> str:
    # pmproxy prints the time 43.0616 as 43.616, so a rate that Grafana worked out would be wrong.
    value = f"rate({name})" if COUNTER.fullmatch(name) else name
    # For a metric without instances, it gives the last value or 0 in place of none.
    return f"{value} * {ONE_WITH_AN_INSTANCE}" if ".total." in name else value


def pcp_query(kind: str, metric: str, described: SectionProxy) -> str:
    name = full_name(metric)
    if kind == "history":
        if "needs" not in described:
            return name + '{hostname == "$host"}'
        return '{hostname == "$host" && metric.name =~ "^(%s|%s)$"}' % (
            name, TEXT_PLACEHOLDER if metric == NAMES else PLACEHOLDER)
    if kind == "live-old-pcp" or "needs" not in described or metric.startswith("status."):
        return live_value(name)
    # The Vector data source fails a panel that names a missing metric, and PCP before 6.2.2 fails
    # this guard. pmproxy would give novalue() as 0, so the last resort is an empty set instead.
    return f"(defined({name}) ? {live_value(name)} : matchinst(/^$/, perfevent.status.event.code))"


def is_of_cgroups(described: SectionProxy) -> bool:
    return described.name.startswith("Cgroups:")


def joins_names(kind: str, described: SectionProxy) -> bool:
    return kind != "prometheus" and is_of_cgroups(described) and described.get("style") == "bars"


def targets(kind: str, described: SectionProxy) -> list[Json]:
    style = described.get("style")
    is_table = SOURCES[kind] == "vector" and (style == "table" or joins_names(kind, described))
    if "query" in described:
        queries = [(described["query"].replace("\n", " "), described["series"])]
    else:
        lines = [line.split(maxsplit=1) for line in described["series"].splitlines()]
        if joins_names(kind, described):
            lines = [[lines[0][0], "value"], [NAMES, "name"]]
        queries = [(prometheus_query(metric, described) if kind == "prometheus"
                    else pcp_query(kind, metric, described), legend) for metric, legend in lines
                   if not (kind == "live-old-pcp" and metric.startswith("?"))]

    def settings(legend: str) -> Json:
        if kind == "prometheus":
            label = "{{name}}" if "top" in described else "{{instname}}"
            return {"legendFormat": legend.replace("$instance", label),
                    "instant": style == "bars", "range": style != "bars"}
        is_by_row = style == "table" or joins_names(kind, described)
        return {"legendFormat": "$instance" if is_by_row and not is_table else legend,
                "format": "metrics_table" if is_table else "time_series",
                "options": {"rateConversion": True, "timeUtilizationConversion": True},
                **({} if kind == "history" else {"hostspec": "$hostspec"})}

    return [{"refId": letter, "datasource": source(kind), "expr": query, **settings(legend)}
            for letter, (query, legend) in zip(ascii_uppercase, queries)]


def step(name: str, only: str = "", **options: Any) -> Json:
    """`only` is the letter of the query that it is for."""
    return {"id": name, "options": options,
            **({"filter": {"id": "byRefId", "options": only}} if only else {})}


def without_rows(column: str, pattern: str) -> Json:
    # Not with matchinst() in the query: on strings that crashes pmproxy 6.0.
    return step("filterByValue", type="exclude", match="any", filters=[
        {"fieldName": column, "config": {"id": "regex", "options": {"value": pattern}}}])


def converted(column: str, to: str) -> Json:
    return step("convertFieldType", conversions=[{"targetField": column, "destinationType": to}])


def last_of(columns: list[str], alias: str) -> list[Json]:
    """A column with the last text that each row has in these."""
    return [step("calculateField", mode="reduceRow", alias=alias, timeSeries=False,
                 reduce={"reducer": "lastNotNull", "include": columns}), converted(alias, "string")]


def logged_names(only: str) -> list[Json]:
    """pmseries may put a text in quotes. Parsed as JSON it loses them, or else becomes null."""
    return [step("reduce", only, mode="seriesToRows", reducers=["firstNotNull", "lastNotNull"]),
            converted("Last *", "other")]


def ranked_by_name(kind: str, described: SectionProxy) -> list[Json]:
    """Vector has joined each cgroup's last value and name by itself."""
    lowest = described.getboolean("lowest")
    steps, names, value = [], ["instance", "name"], "value"
    if kind == "history":
        names, value = ["Field", "First *", "Last *"], "Min" if lowest else "Mean"
        steps = [step("reduce", "A", mode="seriesToRows", reducers=[value.lower()]),
                 *logged_names("B"), step("merge"), without_rows("Field", "^[^/]")]
    return [*steps, *last_of(names, "cgroup"),
            step("filterFieldsByName", include={"names": ["cgroup", value]}),
            step("filterByValue", type="include", match="any", filters=[
                {"fieldName": value, "config": {"id": "regex", "options": {"value": r"^\d"}}}]),
            step("sortBy", sort=[{"field": value, "desc": not lowest}]),
            step("limit", limitField="$top")]


def ranked(kind: str, described: SectionProxy) -> list[Json]:
    steps, column = [], "Mean"
    if kind == "history":
        # reduce loses every value if its first frame is the placeholder's, which now has none.
        steps.append(step("joinByField", mode="outer"))
    if "sum" in described:
        steps.append(step("renameByRegex", regex=described["sum"], renamePattern="$1"))
    steps.append(step("reduce", mode="seriesToRows", reducers=["mean"]))
    if "sum" in described:
        steps.append(step("groupBy", fields={
            "Field": {"operation": "groupby", "aggregations": []},
            column: {"operation": "aggregate", "aggregations": ["sum"]}}))
        column += " (sum)"
    steps.append(step("sortBy", sort=[{"field": column,
                                       "desc": not described.getboolean("lowest")}]))
    return steps + [step("limit", limitField="$top")] * ("top" in described)


def transformations(kind: str, described: SectionProxy) -> list[Json]:
    style = described.get("style", "lines")
    if joins_names(kind, described):
        return ranked_by_name(kind, described)
    if kind == "history" and style == "table":
        return [*logged_names(""), without_rows("Field", "^[^/]"),
                *last_of(["First *", "Last *"], "name"),
                step("filterFieldsByName", include={"names": ["Field", "name"]})]
    steps = []
    if kind == "history" and "needs" in described:
        steps.append(step("filterFieldsByName",
                          exclude={"names": [PLACEHOLDER, *described.get("drop", "").split()]}))
    if style == "bars":
        steps += ranked(kind, described)
    if style == "lines" and kind != "prometheus" and is_of_cgroups(described):
        steps += [step("renameByRegex", regex=f"/{pattern}/", renamePattern="$1")
                  for pattern in SHORT_PATHS]
    if "hide" in described:
        steps.append(without_rows("instance", described["hide"]))
    return steps


def field_defaults(style: str, unit: str) -> Json:
    if style == "states":
        return {"mappings": [{"type": "value", "options": {
            str(code): {"text": state, "color": color}
            for code, (state, color) in enumerate(STATES.items())}}]}
    if style == "table":
        return {}
    if style == "bars":
        # The default colours would turn red above 80.
        return {"unit": unit, "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}
    stacking = {"stacking": {"mode": "normal"}, "fillOpacity": 60} if style == "stacked" else {}
    return {"unit": unit, "min": 0, "custom": {"showPoints": "never", **stacking}}


def panel(kind: str, title: str, described: SectionProxy) -> Json:
    style = described.get("style", "lines")
    description = described["about"]
    defaults = field_defaults(style, described.get("unit", "short"))
    if style == "bars" and "top" in described and not described.getboolean("lowest"):
        description += f" {BARS[SOURCES[kind]]}"
    if "needs" in described:
        hint = f"This needs {described['needs']}."
        description += f" {hint}"
        defaults["noValue"] = f"No data. {hint}"
    options = {"orientation": "horizontal", "displayMode": "basic",
               "reduceOptions": {"values": True, "calcs": []}} if style == "bars" else {}
    return {"type": PANEL_TYPES[style], "title": title, "description": description,
            "datasource": source(kind), "targets": targets(kind, described),
            "transformations": transformations(kind, described), "options": options,
            "fieldConfig": {"defaults": defaults, "overrides": []}}


def panels(kind: str) -> list[Json]:
    description = ConfigParser(interpolation=None)
    description.read_string(Path(__file__).with_name("panels.ini").read_text())
    sections = [description[name] for name in description.sections()
                if SOURCES[kind] in description[name].get("only", SOURCES[kind]).split()]
    laid_out: list[Json] = []
    ids, top = count(1), 0
    for row, group in groupby(sections, key=lambda section: section.name.partition(": ")[0]):
        members = list(group)
        columns = 3 if len(members) % 3 == 0 else 2
        width = GRID_WIDTH // columns
        inside: list[Json] = []
        for place, section in enumerate(members):
            inside.append(panel(kind, section.name.partition(": ")[2], section) | {
                "id": next(ids),
                "gridPos": {"x": place % columns * width, "w": width, "h": PANEL_HEIGHT,
                            "y": top + 1 + place // columns * PANEL_HEIGHT}})
        # An old PCP cannot ask for a metric that may be missing, but a closed row asks for nothing.
        closed = kind == "live-old-pcp" and any(
            "needs" in section and not section.getboolean("sure") for section in members)
        laid_out.append({"type": "row", "title": row, "id": next(ids), "collapsed": closed,
                         "panels": inside if closed else [],
                         "gridPos": {"x": 0, "y": top, "w": GRID_WIDTH, "h": 1}})
        laid_out += [] if closed else inside
        top = top + 1 if closed else inside[-1]["gridPos"]["y"] + PANEL_HEIGHT
    return laid_out


def variables(kind: str) -> list[Json]:
    def menu(name: str, query: str, pattern: str = "") -> Json:
        return {"type": "query", "name": name, "datasource": source(kind), "query": query,
                "regex": pattern, "refresh": 1, "sort": 1}

    def box(name: str, text: str) -> Json:
        return {"type": "textbox", "name": name, "query": text,
                "current": {"text": text, "value": text}}

    if kind == "history":
        own = [menu("host", "label_values(hostname)"),
               menu("event", "metrics(perfevent.hwcounters.*.value)",
                    r"/^perfevent\.hwcounters\.(.+)\.value$/")]
    elif kind == "prometheus":
        own = [menu("host", "label_values(perfevent_status_paused, instance)"),
               menu("event", 'label_values({instance="$host"}, __name__)',
                    "/^perfevent_hwcounters_(.+)_value$/")]
    else:
        # Vector fills a menu from the data source's own host, whatever $hostspec is.
        own = [box("hostspec", ""), box("event", "software.context_switches")]
    return [{"type": "datasource", "name": "datasource", "query": source(kind)["type"]}, *own,
            box("top", "10")]


def dashboard(kind: str) -> Json:
    live = SOURCES[kind] == "vector"
    return {"uid": f"pcp-perfevent-{kind}", "title": f"PCP perfevent: {kind}",
            "tags": ["pcp", "perfevent"], "schemaVersion": 36, "editable": True,
            "graphTooltip": 1, "refresh": "5s" if live else "1m",
            "time": {"from": "now-5m" if live else "now-6h", "to": "now"},
            "templating": {"list": variables(kind)}, "panels": panels(kind)}


if __name__ == "__main__":
    if sys.argv[1:] not in [[kind] for kind in SOURCES]:
        sys.exit(__doc__)
    print(json.dumps(dashboard(sys.argv[1]), indent=2))
