# SPDX-License-Identifier: GPL-2.0-or-later
"""A config may reach each limit that the manual states, and is told when it passes one."""

import os
import re

import pytest

from harness.machine import tree_environment, write_tree
from harness.programs import BUILD, ROOT, run

pytestmark = pytest.mark.once

MACHINE = """cpus 0 sockets=1
kernel/tracing/events/sched/sched_switch/id = 5
[tracepoint] type=2
[software] type=1
[wide] type=20
cpumask = 0
format/event = config:0-63
format/tag = config1:0-63
events/tagged = event=1,tag=?
"""
BUNDLE = "[outputs]\n{outputs}{variants}[variant last]\n{instance}{definitions}"


def lines(pattern, count):
    return "".join(pattern.format(n=n, next=n + 1) + "\n" for n in range(count))


def padded(start, end, size, filler="0"):
    return start + filler * (size - len(start) - len(end)) + end


def formula(text):
    return f"[metrics]\nf = {text}\n"


def sum_of(operand, parts):
    """A minus sign is one part, and each further operand adds two."""
    return "-" * (1 - parts % 2) + "+".join([operand] * ((parts + 1) // 2))


def cgroups(text):
    return f"[cgroups]\nevents = cs\nmatch = /a\n{text}\n"


def bundles(count=1, outputs=1, variants=1, instance=""):
    text = BUNDLE.format(outputs=lines("o{n} = count", outputs), instance=instance,
                         variants=lines("[variant v{n}]\nneeds = absent\no0 = cs", variants - 1),
                         definitions=lines("o{n} = cs", outputs))
    return {"perfevent.conf": "[bundles]\n" + lines("own{n}", count),
            **{f"bundles/own{n}.conf": text for n in range(count)}}


def tagged(count):
    return "".join(f"wide.tagged tag:{first}-{min(first + 4096, count) - 1}\n"
                   for first in range(0, count, 4096))


# By the manual's page and row: a config, or several files, that has so much of it.
CASES = {
    ("perfevent.conf.5", "file size"): lambda n: padded("[dynamic]\ncs\n#", "\n", n),
    ("perfevent.conf.5", "a line, without its comment"):
        lambda n: "[dynamic]\n" + padded("cs", "0", n, " ") + " # comment\n",
    ("perfevent.conf.5", "lines in use"): lambda n: "[dynamic]\n" + "cs\n\n" * (n - 1),
    ("perfevent.conf.5", "options on a line"): lambda n: "[dynamic]\ncs" + " cpu" * n,
    ("perfevent.conf.5", "one event's text"):
        lambda n: "[dynamic]\n" + padded("wide/name=x,event=", "1/", n),
    ("perfevent.conf.5", "terms of an event"):
        lambda n: "[dynamic]\nwide/name=x" + ",event=1" * (n - 1) + "/",
    ("perfevent.conf.5", "events from one line or {...}"):
        lambda n: f"[dynamic]\nwide.tagged tag:1-{n}\n",
    ("perfevent.conf.5", "events in all"): lambda n: "[dynamic]\n" + tagged(n),
    ("perfevent.conf.5", "characters in a name"): lambda n: f"[dynamic]\ncs/name={'x' * n}/\n",
    ("perfevent.conf.5", "a tracepoint's filter"):
        lambda n: f"[dynamic]\nsched:sched_switch/name=x/ filter='{padded('prev_pid==', '1', n)}'",
    ("perfevent.conf.5", "bundles in a section"): lambda n: bundles(count=n),
    ("perfevent.conf.5", "outputs or variants in a bundle"): lambda n: bundles(outputs=n),
    ("perfevent.conf.5", "outputs or variants in a bundle", "variants"):
        lambda n: bundles(variants=n),
    ("perfevent.conf.5", "a bundle's instance template"):
        lambda n: bundles(instance=f"instance = {padded('x', '{cpu}', n)}\n"),
    ("perfevent-metrics.5", "formulas of your own, and lines that choose"):
        lambda n: "[metrics]\n" + lines("f{n} = cs", n),
    ("perfevent-metrics.5", "characters in a name"): lambda n: f"[metrics]\n{'x' * n} = cs\n",
    ("perfevent-metrics.5", "parts of a formula"): lambda n: formula(sum_of("cs", n)),
    ("perfevent-metrics.5", "nesting of parentheses"): lambda n: formula("(" * n + "cs" + ")" * n),
    ("perfevent-metrics.5", "nesting of formulas"):
        lambda n: "[metrics]\n" + lines("f{n} = f{next} + 1", n - 1) + f"f{n - 1} = cs\n",
    ("perfevent-cgroups.5", "sections"): lambda n: lines("[s{n}:cgroups]\nmatch=/a\nevents=cs", n),
    ("perfevent-cgroups.5", "patterns in a section"):
        lambda n: cgroups(lines("match = /b{n}", n - 1)),
    ("perfevent-cgroups.5", "depth of a cgroup"): lambda n: cgroups("match = " + "/a" * n),
    ("perfevent-cgroups.5", "max_cgroups"): lambda n: cgroups(f"max_cgroups = {n}"),
    ("perfevent-cgroups.5", "linger"): lambda n: cgroups(f"linger = {n}s"),
}


def stated(page, row):
    number, unit = re.search(rf"^{re.escape(row)}\t([\d,]+) ?(\w*)$",
                             (ROOT / "man" / page).read_text(), re.MULTILINE).groups()
    return int(number.replace(",", "")) * {"KiB": 2**10, "MiB": 2**20, "hours": 3600}.get(unit, 1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[-1])
def test_a_limit_is_exactly_what_the_manual_says(tmp_path, case):
    write_tree(MACHINE, tmp_path / "sys")
    env = os.environ | tree_environment(tmp_path / "sys")
    (tmp_path / "bundles").mkdir()

    def errors(amount):
        files = CASES[case](amount)
        for name, text in (files if isinstance(files, dict) else {"perfevent.conf": files}).items():
            (tmp_path / name).write_text(text)
        done = run([BUILD / "pcp-perfevent", "check", "-n", tmp_path / "perfevent.conf"], env,
                   check=False)
        # The limit on open files is the machine's, and not the config's.
        return [line for line in (done.stdout + done.stderr).splitlines()
                if line.startswith("error: ") and "open files" not in line]

    limit = stated(*case[:2])
    assert errors(limit) == []
    assert errors(limit + 1)
